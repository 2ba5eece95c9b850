import { networks } from "../../networks/catalog.js";
import type { Trait } from "../../networks/network.js";
import { withClient } from "../../oracle/client-session.js";
import type { ClientStage } from "../../oracle/play.js";
import type { Check } from "../check.js";

function gate(id: string, summary: string, rule: string, gates: readonly string[]): Check<ClientStage> {
  return {
    id,
    summary,
    rules: [rule],
    gates,
    async run(stage, { direct }) {
      // A client that cannot connect anywhere says nothing about the gateway.
      await withClient(direct, {}, async () => {});
      await withClient(stage, { connectRule: rule }, async () => {});
      return undefined;
    },
  };
}

function having(...traits: Trait[]): string[] {
  return networks.filter(({ trait }) => trait && traits.includes(trait)).map(({ name }) => name);
}

/** Paths that a client may be unable to enter without breaking a MUST. */
export const gatewayChecks: readonly Check<ClientStage>[] = [
  gate("redirects-and-cookies", "The client connects through a gateway's redirects and cookies", "CAR-18", [
    "redirect",
    "cookie-gate",
  ]),
  gate("no-trailers", "The client connects where trailers and unknown headers are removed", "CAR-19", [
    "strip-headers",
  ]),
  gate(
    "unasked-compression",
    "The client connects where replies are compressed on the way",
    "CAR-20",
    having("compression"),
  ),
  gate("proxies", "The client connects through a forward proxy", "CAR-21", having("proxy", "proxy_password")),
];
