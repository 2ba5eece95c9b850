import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import { MissingProgramError } from "../network.js";
import { defineNetwork, EVERY_CARRIER } from "../pieces/define-network.js";
import { LOOPBACK } from "../pieces/site.js";
import { HIDDEN_NAME, tlsFront } from "../pieces/tls-front.js";
import { findServer, freePort, START_TIMEOUT_MS, startProgram } from "./child-program.js";

const USER = "lab";
const PASSWORD = "open-sesame-42";

/** Squid's own password checkers lie in a different folder on each system. */
const CHECKER = `while read -r line; do [ "$line" = "${USER} ${PASSWORD}" ] && echo OK || echo ERR; done\n`;

function configuration(folder: string, port: number, originPort: number): string {
  return `
http_port ${LOOPBACK}:${port}
hosts_file ${folder}/hosts
auth_param basic program /bin/sh ${folder}/checker.sh
auth_param basic children 1 startup=1
acl signed_in proxy_auth REQUIRED
acl tunnel method CONNECT
acl origin dstdomain -n ${HIDDEN_NAME}
acl origin_port port ${originPort}
http_access deny !signed_in
http_access allow tunnel origin origin_port
http_access deny all

visible_hostname squid.towline.invalid
dns_nameservers ${LOOPBACK}
cache deny all
cache_mem 0
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
`;
}

/** Squid logs that it accepts connections just before it calls `listen`, and Squid 5 logs nothing after that. */
async function listening(port: number): Promise<void> {
  const signal = AbortSignal.timeout(START_TIMEOUT_MS);
  for (;;) {
    const socket = connect(port, LOOPBACK);
    const connected = await once(socket, "connect").catch(() => undefined);
    socket.destroy();
    if (connected) return;
    await setTimeout(10, undefined, { signal });
  }
}

export const squidNetwork = defineNetwork({
  name: "squid",
  description: "Squid as a CONNECT proxy with a password, which alone can resolve the origin's name",
  carriers: EVERY_CARRIER,
  trait: "proxy_password",
  builtIn: false,
  async build(site) {
    const command = findServer("squid");
    if (!command) {
      throw new MissingProgramError(
        "Squid is missing. Install it: apt install squid, or brew install squid.",
      );
    }
    const front = await tlsFront(site);
    const originPort = await site.listen(front.server);
    const port = await freePort(site.options.port);
    const [, version] = await startProgram(site, {
      command,
      setUp: (folder) => ({
        files: {
          "squid.conf": configuration(folder, port, originPort),
          "checker.sh": CHECKER,
          hosts: `${LOOPBACK} ${HIDDEN_NAME}\n`,
        },
        // The service name keeps its shared memory apart from any other Squid's.
        args: ["-N", "-d", "1", "-n", `towline${port}`, "-f", `${folder}/squid.conf`],
      }),
      dropsPrivileges: true,
      ready: /Squid Cache version (\S+).*Accepting HTTP Socket connections/s,
    });
    await listening(port);
    return {
      url: site.urlAt(`https://${HIDDEN_NAME}:${originPort}`),
      proxy: `http://${USER}:${PASSWORD}@${LOOPBACK}:${port}`,
      ca: front.ca,
      engine: `Squid ${version}`,
    };
  },
});
