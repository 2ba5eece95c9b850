import type { ServerStage } from "../oracle/play.js";
import { withServer } from "../oracle/server-session.js";
import type { Check } from "./check.js";
import { serverProperties } from "./properties.js";
import { attachmentChecks } from "./server/attachments.js";
import { channelChecks } from "./server/channels.js";
import { completionChecks } from "./server/completions.js";
import { diffChecks } from "./server/diffs.js";
import { documentChecks } from "./server/documents.js";
import { lifetimeChecks } from "./server/lifetime.js";
import { pipeChecks } from "./server/pipes.js";
import { requestChecks } from "./server/requests.js";
import { securityChecks } from "./server/security.js";
import { taskChecks } from "./server/tasks.js";
import { sessionChecks } from "./session-rules.js";

export const serverChecks: readonly Check<ServerStage>[] = [
  ...requestChecks,
  ...securityChecks,
  ...attachmentChecks,
  ...sessionChecks<ServerStage>((stage, use, wishes = {}) => withServer(stage, wishes, use)),
  ...lifetimeChecks,
  ...channelChecks,
  ...documentChecks,
  ...completionChecks,
  ...taskChecks,
  ...diffChecks,
  ...pipeChecks,
  ...serverProperties,
];
