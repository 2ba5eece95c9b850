import { PipeRequestSchema, type PipeResponse, PipeResponseSchema } from "../../../gen/towline/v1/pipe_pb.js";
import { TowlineError } from "../../session/errors.js";
import { sendMessage } from "../messages.js";
import type { ChannelStream } from "../stream.js";
import { inPieces } from "./pieces.js";

/** The server's end of a pipe. Await the writes, so that a slow editor slows the service down. */
export interface PipeEnd {
  readonly input: AsyncIterable<Uint8Array>;
  write(bytes: Uint8Array): Promise<void>;
  writeError(bytes: Uint8Array): Promise<void>;
  /** Aborted when the editor cancels or goes away. */
  readonly signal: AbortSignal;
}

/** Serves one pipe, and resolves to the exit status. */
export type PipeService<Context> = (pipe: PipeEnd, context: Context) => Promise<number>;

async function* inputOf(stream: ChannelStream): AsyncGenerator<Uint8Array> {
  for (
    let next = await stream.receive(PipeRequestSchema);
    next;
    next = await stream.receive(PipeRequestSchema)
  ) {
    if (next.body.case === "input") yield next.body.value;
  }
}

export async function servePipe<Context>(
  stream: ChannelStream,
  services: Readonly<Record<string, PipeService<Context>>>,
  context: Context,
): Promise<void> {
  let { body } = await stream.request(PipeRequestSchema);
  while (!body.case) ({ body } = await stream.request(PipeRequestSchema));
  if (body.case !== "name")
    throw new TowlineError("invalid_argument", "a pipe starts with the name of its service");
  const service = Object.hasOwn(services, body.value) ? services[body.value] : undefined;
  if (!service) {
    const offered = Object.keys(services).join(", ") || "none";
    throw new TowlineError(
      "not_found",
      `the server has no pipe named "${body.value.slice(0, 100)}". It has: ${offered}`,
    );
  }
  const send = (reply: PipeResponse["body"]): void =>
    sendMessage(stream.channel, PipeResponseSchema, { body: reply });
  const pipe: PipeEnd = {
    input: inputOf(stream),
    write: (bytes) => inPieces(stream, bytes, (value) => send({ case: "output", value })),
    writeError: (bytes) => inPieces(stream, bytes, (value) => send({ case: "errorOutput", value })),
    signal: stream.signal,
  };
  send({ case: "exit", value: { $typeName: "towline.v1.PipeExit", status: await service(pipe, context) } });
}
