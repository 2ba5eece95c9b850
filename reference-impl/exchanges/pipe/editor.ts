import { PipeRequestSchema, PipeResponseSchema } from "../../../gen/towline/v1/pipe_pb.js";
import { TowlineError } from "../../session/errors.js";
import { sendMessage } from "../messages.js";
import type { ChannelStream } from "../stream.js";
import { inPieces } from "./pieces.js";

export interface PipeOptions {
  /** Stops the service. */
  readonly signal?: AbortSignal;
  /** Called with the service's error output, in step with the loop that reads its output. */
  readonly onErrorOutput?: (bytes: Uint8Array) => void | Promise<void>;
}

/**
 * Bytes to and from a service on the server. Iterate over it to read the output: the loop ends when the service is
 * done, and throws if the pipe fails. Leaving the loop early stops the service.
 */
export interface Pipe extends AsyncIterable<Uint8Array> {
  /** Sends input. Await it, so that a slow service slows you down. */
  write(bytes: Uint8Array): Promise<void>;
  /** Says that the input is at its end. */
  end(): void;
  /** The service's exit status, once the output has been read to its end. */
  readonly status: number | undefined;
}

export function openPipe(stream: ChannelStream, name: string, { onErrorOutput }: PipeOptions): Pipe {
  const { channel } = stream;
  let status: number | undefined;
  sendMessage(channel, PipeRequestSchema, { body: { case: "name", value: name } });
  return {
    get status() {
      return status;
    },
    write: async (bytes) =>
      inPieces(stream, bytes, (value) =>
        sendMessage(channel, PipeRequestSchema, { body: { case: "input", value } }),
      ),
    end: () => stream.finish(),
    async *[Symbol.asyncIterator]() {
      try {
        for (
          let next = await stream.receive(PipeResponseSchema);
          next;
          next = await stream.receive(PipeResponseSchema)
        ) {
          const { body } = next;
          if (body.case === "output") yield body.value;
          else if (body.case === "errorOutput") await onErrorOutput?.(body.value);
          else if (body.case === "exit") status = body.value.status;
        }
        if (status === undefined)
          throw new TowlineError("invalid_argument", "the pipe ended without an exit status");
      } finally {
        stream.abandon();
      }
    },
  };
}
