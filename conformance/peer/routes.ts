import { pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createGunzip } from "node:zlib";
import { createParser } from "eventsource-parser";
import { type Batch, BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import { EventsRequestSchema, type SessionKey } from "../../gen/towline/v1/session_pb.js";
import type { CarrierName } from "../networks/network.js";
import { messageOf, quote, Violation } from "../watch.js";
import type { Connections } from "./connections.js";
import type { Mailbox } from "./mailbox.js";
import { decode, encode } from "./wire.js";

/** A carrier as the peer uses it: `duplex` is in the Connect protocol, and `grpc` is `duplex` in gRPC. */
export type Route = CarrierName | "grpc";

export const ROUTES: readonly Route[] = ["duplex", "grpc", "sse", "poll"];

export function carrierOf(route: Route): CarrierName {
  return route === "grpc" ? "duplex" : route;
}

export function routesOf(carriers: readonly CarrierName[]): Route[] {
  return ROUTES.filter((route) => carriers.includes(carrierOf(route)));
}

/** One attachment of the peer as a client. */
export interface Line {
  readonly connections: Connections;
  readonly key: SessionKey;
  readonly attachment: number;
  readonly json: boolean;
  readonly mailbox: Mailbox;
  /** The signals for a request that starts a stream or a poll. */
  signals(): Batch;
  /** Takes a batch that came down the attachment. */
  receive(batch: Batch): void;
  /** Takes the reply to an `Append`. */
  receiveReply(batch: Batch): void;
}

/** Carries batches until the attachment ends or fails. */
export function carry(route: Route, line: Line): Promise<void> {
  switch (route) {
    case "duplex":
      return duplex(line, "connect");
    case "grpc":
      return duplex(line, "grpc");
    case "sse":
      return Promise.race([events(line), append(line)]);
    case "poll":
      return Promise.race([poll(line), append(line)]);
  }
}

async function duplex(line: Line, protocol: "grpc" | "connect"): Promise<void> {
  async function* requests() {
    yield { key: line.key, attachment: line.attachment, batch: line.signals() };
    for await (const batch of line.mailbox) {
      yield { batch };
    }
  }
  for await (const { batch } of line.connections.http2(protocol).duplex(requests())) {
    if (batch) {
      line.receive(batch);
    }
  }
}

async function append({ connections, key, attachment, mailbox, receiveReply }: Line): Promise<void> {
  for await (const batch of mailbox) {
    const reply = (await connections.unary.append({ key, attachment, batch })).batch;
    if (!reply) {
      throw new Violation("APP-1", "a batch in the reply to Append", "none");
    }
    if (reply.frames.length > 0 || reply.pong > 0) {
      const seen = `${reply.frames.length} frames and pong ${reply.pong}`;
      throw new Violation("APP-2", "no frame or pong in the reply to Append", seen);
    }
    receiveReply(reply);
  }
}

async function poll({ connections, key, attachment, mailbox, signals, receive }: Line): Promise<void> {
  while (!mailbox.closed) {
    const { batch } = await connections.unary.poll({ key, attachment, batch: signals() });
    if (batch) {
      receive(batch);
    }
  }
}

async function events({ connections, key, attachment, json, signals, receive }: Line): Promise<void> {
  const body = encode(EventsRequestSchema, { key, attachment, batch: signals() }, json);
  const reply = await connections.post("Events", body);
  const type = reply.headers["content-type"];
  if (reply.statusCode !== 200 || !type?.startsWith("text/event-stream")) {
    throw new Error(`Events was answered with status ${reply.statusCode} and the type ${type}`);
  }
  const parser = createParser({
    onEvent({ event = "message", data }) {
      if (event === "message") {
        receive(decodeEvent(data, json));
      }
    },
  });
  for await (const text of decompressed(reply, reply.headers["content-encoding"]).setEncoding("utf8")) {
    parser.feed(text);
  }
}

/** Some proxies compress a reply unasked. */
function decompressed(body: Readable, encoding: string | undefined): Readable {
  const decoder =
    encoding === "gzip" ? createGunzip() : encoding === "br" ? createBrotliDecompress() : undefined;
  return decoder ? pipeline(body, decoder, () => {}) : body;
}

function decodeEvent(data: string, json: boolean): Batch {
  const bytes = Buffer.from(data, json ? "utf8" : "base64");
  try {
    if (!json && bytes.toString("base64") !== data) {
      throw new Error("it is not padded standard base64");
    }
    return decode(BatchSchema, bytes, json);
  } catch (error) {
    throw new Violation("SSE-1", "one batch in each event", `${quote(data)}: ${messageOf(error)}`);
  }
}
