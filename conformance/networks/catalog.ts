import { basicNetworks } from "./built-in/basic.js";
import type { Network } from "./network.js";
import { mitmproxyNetworks } from "./programs/mitmproxy.js";

/** The networks of a conformance run that names none. They need only Node, and no TLS in the client. */
export const defaultNetworks: readonly Network[] = basicNetworks;

export const networks: readonly Network[] = [...basicNetworks, ...mitmproxyNetworks];

export function findNetwork(name: string): Network | undefined {
  return networks.find((network) => network.name === name);
}
