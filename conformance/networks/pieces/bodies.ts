import { once } from "node:events";
import type { Http2Stream } from "node:http2";
import type { Readable, Writable } from "node:stream";
import type { Body } from "./http-message.js";

/** Reads a stream without destroying it when the reader stops, since its other direction may be in use. */
export function readHttp1(message: Readable): AsyncIterable<Buffer> {
  return message.iterator({ destroyOnReturn: false });
}

/** Like `readHttp1`. Node ends a cancelled HTTP/2 stream as if it were whole, so this checks. */
export async function* readHttp2(stream: Http2Stream): AsyncIterable<Buffer> {
  yield* stream.iterator({ destroyOnReturn: false });
  if (stream.rstCode) {
    throw new Error(`the stream was reset with code ${stream.rstCode}`);
  }
}

/** Unlike `pipeline`, leaves it to the caller to end `sink`, and to choose how a failure is passed on. */
export async function writeBody(body: Body, sink: Writable, signal: AbortSignal): Promise<void> {
  for await (const chunk of body) {
    signal.throwIfAborted();
    if (!sink.write(chunk)) {
      await once(sink, "drain", { signal });
    }
  }
}

export async function* counted(body: Body, count: (bytes: number) => void): AsyncIterable<Buffer> {
  for await (const chunk of body) {
    count(chunk.length);
    yield chunk;
  }
}

export async function collect(body: Body): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) {
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
