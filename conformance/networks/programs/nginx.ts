import { MissingProgramError } from "../network.js";
import { defineNetwork, HTTP1_CARRIERS } from "../pieces/define-network.js";
import { httpRelay } from "../pieces/http-relay.js";
import { LOOPBACK } from "../pieces/site.js";
import { findServer, freePort, startProgram } from "./child-program.js";

/** Besides `proxy_pass`, it only keeps nginx in the foreground and out of the system's folders. */
function configuration(port: number, upstreamPort: number): string {
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  return `
daemon off;
pid nginx.pid;
error_log stderr notice;
events {}
http {
  access_log off;
  ${temporaryPaths.map((name) => `${name}_temp_path ${name};`).join(" ")}
  server {
    listen ${LOOPBACK}:${port};
    location / { proxy_pass http://${LOOPBACK}:${upstreamPort}; }
  }
}
`;
}

export const nginxNetwork = defineNetwork({
  name: "nginx",
  description:
    "nginx with a plain proxy_pass: HTTP/1.1 only, and it buffers unless sent X-Accel-Buffering: no",
  carriers: HTTP1_CARRIERS,
  trait: "no_http2",
  builtIn: false,
  async build(site) {
    const command = findServer("nginx");
    if (!command) {
      throw new MissingProgramError(
        "nginx is missing. Install it: apt install nginx, or brew install nginx.",
      );
    }
    const upstreamPort = await site.listen(httpRelay(site, { http2: false }));
    const port = await freePort(site.options.port);
    const [, version] = await startProgram(site, {
      command,
      setUp: (folder) => ({
        files: { "nginx.conf": configuration(port, upstreamPort) },
        args: ["-p", folder, "-c", "nginx.conf", "-e", "stderr"],
      }),
      dropsPrivileges: true,
      ready: /nginx\/(\S+).*start worker process \d/s,
    });
    return { url: site.urlAt(`http://${LOOPBACK}:${port}`), engine: `nginx ${version}` };
  },
});
