import { basicNetworks } from "./built-in/basic.js";
import { blockPageNetworks } from "./built-in/block-pages.js";
import { brokenReplyNetworks } from "./built-in/broken-replies.js";
import { bufferingNetworks } from "./built-in/buffering.js";
import { connectionNetworks } from "./built-in/connections.js";
import { gatewayNetworks } from "./built-in/gateways.js";
import { http2Networks } from "./built-in/http2.js";
import { proxyNetworks } from "./built-in/proxies.js";
import { repeatNetworks } from "./built-in/repeats.js";
import { rewritingNetworks } from "./built-in/rewriting.js";
import { trustNetworks } from "./built-in/trust.js";
import type { Network } from "./network.js";
import { mitmproxyNetworks } from "./programs/mitmproxy.js";
import { nginxNetwork } from "./programs/nginx.js";
import { squidNetwork } from "./programs/squid.js";

/** The networks of a conformance run that names none. They need only Node, and no TLS in the client. */
export const defaultNetworks: readonly Network[] = basicNetworks;

export const networks: readonly Network[] = [
  ...basicNetworks,
  ...connectionNetworks,
  ...brokenReplyNetworks,
  ...http2Networks,
  ...bufferingNetworks,
  ...rewritingNetworks,
  ...gatewayNetworks,
  ...repeatNetworks,
  ...blockPageNetworks,
  ...proxyNetworks,
  ...trustNetworks,
  ...mitmproxyNetworks,
  nginxNetwork,
  squidNetwork,
];

export function findNetwork(name: string): Network | undefined {
  return networks.find((network) => network.name === name);
}
