import { connect } from "node:net";
import { createInterface } from "node:readline";
import type { RecordedRequest } from "../network.js";
import {
  defineNetwork,
  type Entrance,
  EVERY_CARRIER,
  HTTP1_CARRIERS,
  POLL_ONLY,
} from "../pieces/define-network.js";
import { LOOPBACK, type Site } from "../pieces/site.js";
import { type Address, tcpRelay } from "../pieces/tcp-relay.js";
import { HIDDEN_NAME, tlsFront } from "../pieces/tls-front.js";
import { ADDON_SOURCE, type AddonSettings } from "./mitmproxy-addon.js";
import { HOST_FROM_CONTAINER, launchMitmdump } from "./mitmproxy-engines.js";

interface MitmproxyOptions extends Pick<AddonSettings, "streamRequests" | "streamResponses"> {
  readonly http2: boolean;
  readonly forward?: boolean;
}

interface AddonState {
  readonly version: string;
  readonly ca: string;
  readonly requests: RecordedRequest[];
}

async function mitmproxyPath(site: Site, options: MitmproxyOptions): Promise<Entrance> {
  // mitmproxy speaks HTTP/2 only over TLS. It copies these names into the certificate that it shows.
  const names = ["localhost", LOOPBACK, HIDDEN_NAME, HOST_FROM_CONTAINER];
  const front = await tlsFront(site, { certificate: { names } });
  const originPort = await site.listen(front.server);

  const { proxy, control, where } = await launchMitmdump(site, {
    originPort,
    files: { "addon.py": ADDON_SOURCE, "origin-ca.pem": front.ca },
    args: ({ folder, originHost, listenHost, ports }) => [
      ...["--mode", options.forward ? "regular" : `reverse:https://${originHost}:${originPort}`],
      ...["--listen-host", listenHost, "--listen-port", `${ports.proxy}`],
      ...["--scripts", `${folder}/addon.py`],
      ...["--set", `confdir=${folder}`],
      ...["--set", `ssl_verify_upstream_trusted_ca=${folder}/origin-ca.pem`],
      ...["--set", `http2=${options.http2}`],
      ...["--set", "flow_detail=0", "--set", "termlog_verbosity=warn"],
    ],
    env: ({ originHost, listenHost, ports }) => ({
      TOWLINE_ADDON: JSON.stringify({
        streamRequests: options.streamRequests,
        streamResponses: options.streamResponses,
        origin: [originHost, originPort],
        hiddenName: HIDDEN_NAME,
        control: [listenHost, ports.control],
      } satisfies AddonSettings),
    }),
  });

  const ask = openControl(site, control);
  const { version, ca } = await ask();
  const entrance = `${LOOPBACK}:${await site.expose(tcpRelay(site, proxy))}`;
  return {
    ...(options.forward
      ? { url: site.urlAt(`https://${HIDDEN_NAME}`), proxy: `http://${entrance}` }
      : { url: site.urlAt(`https://${entrance}`) }),
    ca,
    engine: `mitmdump ${version} ${where}`,
    record: async () => (await ask()).requests,
  };
}

function openControl(site: Site, address: Address): () => Promise<AddonState> {
  const socket = site.own(connect(address));
  const reader = createInterface({ input: socket }).on("error", () => {});
  const lines = reader[Symbol.asyncIterator]();
  socket.once("close", () => reader.close());
  return async () => {
    socket.write("\n");
    const line = await lines.next().catch(() => undefined);
    if (!line || line.done) {
      throw new Error("mitmdump has exited");
    }
    return JSON.parse(line.value) as AddonState;
  };
}

export const mitmproxyNetworks = [
  defineNetwork({
    name: "mitm-stream",
    description: "mitmproxy with TLS, streaming requests and replies",
    carriers: EVERY_CARRIER,
    trait: "inspection",
    builtIn: false,
    build: (site) => mitmproxyPath(site, { http2: true, streamRequests: true, streamResponses: true }),
  }),
  defineNetwork({
    name: "mitm-http1",
    description: "mitmproxy with TLS and HTTP/2 turned off, streaming replies",
    carriers: HTTP1_CARRIERS,
    trait: "no_http2",
    builtIn: false,
    build: (site) => mitmproxyPath(site, { http2: false, streamRequests: false, streamResponses: true }),
  }),
  defineNetwork({
    name: "mitm-buffer",
    description: "mitmproxy with TLS, as installed: it holds each request and reply until it ends",
    carriers: POLL_ONLY,
    trait: "buffering",
    builtIn: false,
    build: (site) => mitmproxyPath(site, { http2: true, streamRequests: false, streamResponses: false }),
  }),
  defineNetwork({
    name: "mitm-forward",
    description: "mitmproxy as a forward proxy that opens TLS inside CONNECT, streaming both ways",
    carriers: EVERY_CARRIER,
    trait: "inspection",
    builtIn: false,
    build: (site) =>
      mitmproxyPath(site, { http2: true, streamRequests: true, streamResponses: true, forward: true }),
  }),
];
