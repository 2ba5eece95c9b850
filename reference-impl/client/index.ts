export type { CarrierName } from "../carriers/carrier.js";
export type { TokenSource } from "../carriers/http/credentials.js";
export type { CompleteOptions } from "../exchanges/completion/editor.js";
export type { ChannelHandler, MessageChannel, OpenedChannel } from "../exchanges/custom.js";
export type { Diff } from "../exchanges/diffs/diff.js";
export { type EditorBuffer, TextBuffer } from "../exchanges/document/buffer.js";
export type { Diagnostic } from "../exchanges/document/diagnostic.js";
export type { Edit, Range } from "../exchanges/document/edits.js";
export type { Suggestion } from "../exchanges/document/suggestion.js";
export type { Pipe, PipeOptions } from "../exchanges/pipe/editor.js";
export type { TaskEvent, TaskOptions, ToolOptions } from "../exchanges/task/editor.js";
export type { Turn, Validation } from "../exchanges/task/task.js";
export type { ToolEvent } from "../exchanges/tool/editor.js";
export type {
  Approve,
  JsonObject,
  Tool,
  ToolCall,
  ToolContext,
  ToolDescription,
  ToolResult,
} from "../exchanges/tool/tool.js";
export { type ErrorCode, TowlineError } from "../session/errors.js";
export type { Limits, Timers } from "../session/terms.js";
export type { Client, ClientOptions } from "./client.js";
export { type ConnectOptions, connect } from "./connect.js";
export type { ClientState } from "./connection.js";
export type { DocumentOptions, EditorDocument } from "./document.js";
export type { NetworkCarrier } from "./http-dialer.js";
export { type AgentWorker, connectWorker } from "./worker.js";
