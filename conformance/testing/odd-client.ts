// The reference client, wrapped from outside to be broken in one way.
// Usage: node odd-client.js NAME
import { connect } from "../../reference-impl/client/index.js";
import { EVERY_EXCHANGE, runClientAdapter } from "../subjects/client-adapter.js";
import { clientDefects, clientLapses } from "./defects/client/index.js";
import { completing, type Wrapping } from "./defects/client/wrapping.js";

const pollOnly = {
  name: "poll-only",
  apply: (): Wrapping => ({
    carriers: ["poll"],
    exchanges: ["document", "completion"],
    ...completing((complete) => (at, options) => complete(at, { signal: options?.signal })),
  }),
};

const name = process.argv[2] ?? "";
const oddity = [...clientDefects, ...clientLapses, pollOnly].find((one) => one.name === name);
if (!oddity) {
  throw new Error(`there is no client "${name}"`);
}
await runClientAdapter({
  name,
  connect,
  carriers: ["duplex", "sse", "poll"],
  exchanges: EVERY_EXCHANGE,
  ...(await oddity.apply()),
});
