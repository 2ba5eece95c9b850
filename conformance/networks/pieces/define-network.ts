import type { CarrierName, FailureCode, Network, RunningNetwork, Trait } from "../network.js";
import { Site } from "./site.js";

export const EVERY_CARRIER: readonly CarrierName[] = ["duplex", "sse", "poll"];
export const HTTP1_CARRIERS: readonly CarrierName[] = ["sse", "poll"];
export const POLL_ONLY: readonly CarrierName[] = ["poll"];

/** How a client enters a path. The engine and the record default to those of the built-in pieces. */
export type Entrance = Pick<RunningNetwork, "url"> &
  Partial<Pick<RunningNetwork, "ca" | "proxy" | "engine" | "record">>;

export type Outcome =
  { readonly carriers: readonly CarrierName[]; readonly trait: Trait } | { readonly failure: FailureCode };

export type NetworkDefinition = Outcome & {
  readonly name: string;
  readonly description: string;
  /** True unless given. */
  readonly builtIn?: boolean;
  /** Assembles the path. Whatever it gave to `site` is released if it throws. */
  build(site: Site): Promise<Entrance>;
};

export function defineNetwork({ build, ...facts }: NetworkDefinition): Network {
  return {
    carriers: [],
    builtIn: true,
    ...facts,
    async start(options) {
      const site = new Site(options);
      try {
        return {
          engine: "built in",
          record: async () => site.requests.map((request) => ({ ...request })),
          ...(await build(site)),
          faultCount: () => site.faultCount,
          close: () => site.close(),
        };
      } catch (error) {
        await site.close();
        throw error;
      }
    },
  };
}
