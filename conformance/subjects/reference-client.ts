import { connect } from "../../reference-impl/client/index.js";
import { EVERY_EXCHANGE, runClientAdapter } from "./client-adapter.js";

await runClientAdapter({
  name: "towline reference",
  connect,
  carriers: ["duplex", "sse", "poll"],
  exchanges: EVERY_EXCHANGE,
});
