import { connect } from "../../reference-impl/client/index.js";
import { runClientAdapter } from "./client-adapter.js";

await runClientAdapter({
  name: "towline reference",
  connect,
  carriers: ["duplex", "sse", "poll"],
  exchanges: ["document", "completion", "suggestion"],
});
