import { create, type DescMessage } from "@bufbuild/protobuf";
import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import { CompletionRequestSchema, CompletionResponseSchema } from "../../gen/towline/v1/completion_pb.js";
import { DiffsRequestSchema, DiffsResponseSchema } from "../../gen/towline/v1/diffs_pb.js";
import { DocumentRequestSchema, DocumentResponseSchema } from "../../gen/towline/v1/document_pb.js";
import { PipeRequestSchema, PipeResponseSchema } from "../../gen/towline/v1/pipe_pb.js";
import { MessageEncoding, OpenRequestSchema } from "../../gen/towline/v1/session_pb.js";
import { TaskRequestSchema, TaskResponseSchema } from "../../gen/towline/v1/task_pb.js";
import { ToolRequestSchema, ToolResponseSchema } from "../../gen/towline/v1/tool_pb.js";
import type { AttachmentListener, Carrier } from "../../reference-impl/carriers/carrier.js";
import type { Hub } from "../../reference-impl/carriers/hub.js";
import { Client } from "../../reference-impl/client/client.js";
import { TextBuffer, TowlineError } from "../../reference-impl/client/index.js";
import { hostSession } from "../../reference-impl/server/host.js";
import type { Agent, DiffLog } from "../../reference-impl/server/index.js";
import { emptyBatch } from "../../reference-impl/session/batch.js";
import { DEFAULT_LIMITS, DEFAULT_TIMERS } from "../../reference-impl/session/terms.js";

/** A real end of a session, which the fuzzer talks to in place of its peer. */
export interface FuzzedEnd {
  /** Each channel that it has, or will accept, and the schema of what it reads there. */
  readonly channels: readonly { readonly id: number; readonly kind?: string; readonly schema: DescMessage }[];
  readonly over: boolean;
  receive(batch: Batch): void;
  close(): void;
}

/** Lets a coded error pass. Any other is a defect, and ends the process. */
export function coded(error: unknown): void {
  if (error instanceof TowlineError) return;
  console.error(error);
  process.exit(1);
}

async function drain(items: AsyncIterable<unknown>): Promise<void> {
  for await (const _ of items);
}

const diffs: DiffLog = {
  append: async (_key, appended) => appended.map((_, index) => index + 1),
  async *read() {},
  keys: async () => [],
  async close() {},
};

export const FUZZED_AGENT: Agent = {
  diffs,
  complete: ({ document }) => document.text,
  task: async ({ prompt, tools, say }) => say((await tools.call(prompt, {})).text),
  pipes: { a: ({ input }) => drain(input).then(() => 0) },
  onAccept() {},
  onError: coded,
};

const SERVER_CHANNELS = [
  { id: 1, kind: "document", schema: DocumentRequestSchema },
  { id: 3, kind: "task", schema: TaskRequestSchema },
  { id: 5, kind: "completion", schema: CompletionRequestSchema },
  { id: 7, kind: "diffs", schema: DiffsRequestSchema },
  { id: 9, kind: "pipe", schema: PipeRequestSchema },
];

export function fuzzedServer(json: boolean): FuzzedEnd {
  const messageEncoding = json ? MessageEncoding.JSON : MessageEncoding.BINARY;
  const request = create(OpenRequestSchema, { versions: [1], messageEncoding });
  const hub: Hub = hostSession(FUZZED_AGENT, {}, "fuzzer", request, () => {}).hub;
  const channels: FuzzedEnd["channels"][number][] = [...SERVER_CHANNELS];
  const send = ({ frames }: Batch): void => {
    for (const { channel, body } of frames)
      if (body.case === "open") channels.push({ id: channel, schema: ToolResponseSchema });
  };
  hub.attach(1, { single: false, writable: true, send, end() {} }, { ...emptyBatch(), choice: 1 });
  return {
    channels,
    get over() {
      return hub.session.error !== undefined;
    },
    receive: (batch) => hub.receive(1, batch),
    close: () => hub.close(),
  };
}

const RESPONSES: Record<string, DescMessage> = {
  document: DocumentResponseSchema,
  completion: CompletionResponseSchema,
  task: TaskResponseSchema,
  diffs: DiffsResponseSchema,
  pipe: PipeResponseSchema,
};

/** Starts one exchange of each kind. */
function keepBusy(client: Client): void {
  const tools = [{ name: "a", description: "", inputSchema: {}, needsApproval: false, run: () => "" }];
  const document = client.open(new TextBuffer("file:///a", "a😀"), {
    onSuggestion: (s) => s.accept(),
    onDiagnostics() {},
  });
  drain(client.task("", { tools })).catch(coded);
  document.complete(1, { onChunk() {} }).catch(coded);
  client.recordDiff("w", { kind: "create", path: "a", hunks: "" }).catch(coded);
  client.pipe("a").then(drain).catch(coded);
}

export async function fuzzedClient(): Promise<FuzzedEnd> {
  const channels: FuzzedEnd["channels"][number][] = [{ id: 2, kind: "tool", schema: ToolRequestSchema }];
  let listener: AttachmentListener | undefined;
  const send = ({ ping, frames }: Batch): void => {
    if (ping > 0) queueMicrotask(() => listener?.receive({ ...emptyBatch(), pong: ping }));
    for (const { channel, body } of frames)
      if (body.case === "open")
        channels.push({ id: channel, schema: RESPONSES[body.value.kind] as DescMessage });
  };
  const carrier: Carrier = {
    name: "port",
    attach(_number, first, attached) {
      listener = attached;
      send(first);
      return { writable: true, send, close: () => (listener = undefined) };
    },
  };
  const terms = { limits: DEFAULT_LIMITS, timers: DEFAULT_TIMERS };
  const open = async () => ({ terms, carriers: [carrier], roundTripMs: 0, async sayGoodbye() {} });
  const client = await Client.start({ open, dropIdleConnections() {}, close() {} }, { onError: coded });
  keepBusy(client);
  return {
    channels,
    get over() {
      return listener === undefined;
    },
    receive: (batch) => listener?.receive(batch),
    close: () => void client.close(),
  };
}
