import { withClient } from "../oracle/client-session.js";
import type { ClientStage } from "../oracle/play.js";
import type { Check } from "./check.js";
import { carrierChecks } from "./client/carriers.js";
import { channelChecks } from "./client/channels.js";
import { creditChecks } from "./client/credit.js";
import { diffChecks } from "./client/diffs.js";
import { documentChecks } from "./client/documents.js";
import { extremeChecks } from "./client/extremes.js";
import { gatewayChecks } from "./client/gateways.js";
import { livenessChecks } from "./client/liveness.js";
import { pipeChecks } from "./client/pipes.js";
import { taskChecks } from "./client/tasks.js";
import { toolChecks } from "./client/tools.js";
import { certificates } from "./client/trust.js";
import { clientProperties } from "./properties.js";
import { sessionChecks } from "./session-rules.js";

export const clientChecks: readonly Check<ClientStage>[] = [
  ...gatewayChecks,
  ...carrierChecks,
  ...sessionChecks<ClientStage>((stage, use, wishes = {}) => withClient(stage, wishes, use)),
  ...livenessChecks,
  certificates,
  ...creditChecks,
  ...channelChecks,
  ...documentChecks,
  ...extremeChecks,
  ...taskChecks,
  ...toolChecks,
  ...diffChecks,
  ...pipeChecks,
  ...clientProperties,
];
