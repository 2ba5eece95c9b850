// What an agent's own code needs, wherever it runs.
export type { CompletionRequest } from "../exchanges/completion/agent.js";
export type { ChannelHandler, MessageChannel, OpenedChannel } from "../exchanges/custom.js";
export type { Diff, IdentifiedDiff } from "../exchanges/diffs/diff.js";
export type { DiffLog, LoggedDiff, LogKey } from "../exchanges/diffs/log.js";
export type { Diagnostic } from "../exchanges/document/diagnostic.js";
export type { Edit, Range } from "../exchanges/document/edits.js";
export type { AgentDocument } from "../exchanges/document/version.js";
export type { PipeEnd, PipeService } from "../exchanges/pipe/agent.js";
export type { TaskRequest } from "../exchanges/task/agent.js";
export type { Turn, Validation } from "../exchanges/task/task.js";
export type { Tokens } from "../exchanges/tokens.js";
export type { CallOptions } from "../exchanges/tool/agent.js";
export type { JsonObject, ToolDescription, ToolResult } from "../exchanges/tool/tool.js";
export { type ErrorCode, TowlineError } from "../session/errors.js";
export type { Limits, Timers } from "../session/terms.js";
export type { Acceptance, Agent, DocumentEvent, EditorSession, Feedback } from "./agent.js";
