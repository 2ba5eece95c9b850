import { type DescMessage, fromBinary, fromJsonString, toBinary, toJsonString } from "@bufbuild/protobuf";
import { createParser } from "eventsource-parser";
import { BatchSchema } from "../../../gen/towline/v1/batch_pb.js";
import * as wire from "../../../gen/towline/v1/session_pb.js";
import type { ReplyListener } from "../../../reference-impl/carriers/http/call.js";
import { Service } from "../../../reference-impl/carriers/http/service.js";
import { HttpDialer } from "../../../reference-impl/client/http-dialer.js";
import { codecFor } from "../../../reference-impl/session/json-codec.js";
import { type Habit, rewriteMessages } from "./habits.js";

/** Every choice that protobuf JSON leaves to the writer, made the less usual way. */
const UNUSUAL = { useProtoFieldName: true, enumAsInteger: true, alwaysEmitImplicit: true, prettySpaces: 1 };

const SCHEMAS: Record<string, readonly [DescMessage, DescMessage]> = {
  Open: [wire.OpenRequestSchema, wire.OpenResponseSchema],
  Append: [wire.AppendRequestSchema, wire.AppendResponseSchema],
  Poll: [wire.PollRequestSchema, wire.PollResponseSchema],
  Events: [wire.EventsRequestSchema, BatchSchema],
};

/** Writes the messages of a JSON session with white space, and with the schema's own names for fields. */
export const snakeCaseMessages: Habit = (shown) =>
  rewriteMessages({
    json(text) {
      shown();
      const spaced = JSON.stringify(JSON.parse(text), undefined, 1);
      return spaced.replace(/^ +"\w+":/gm, (key) =>
        key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      );
    },
  });

/** The reference client speaks only binary. This makes its requests, replies, events and messages JSON. */
export const speaksJson: Habit = (shown) => {
  snakeCaseMessages(shown);
  const { open } = HttpDialer.prototype;
  HttpDialer.prototype.open = async function (...args) {
    const opened = await open.apply(this, args);
    return { ...opened, terms: { ...opened.terms, codec: codecFor(true) } };
  };
  const { call } = Service.prototype;
  Service.prototype.call = function (request, listener) {
    const [sent = BatchSchema, reply = BatchSchema] = SCHEMAS[request.method] ?? [];
    const message = { ...fromBinary(sent, request.body), messageEncoding: wire.MessageEncoding.JSON };
    const body = Buffer.from(toJsonString(sent, message, UNUSUAL));
    const json = { ...request, body, requestType: "application/json" };
    return request.method === "Events"
      ? call.call(this, json, eventsAsBinary(listener))
      : call.call(this, { ...json, replyTypes: ["application/json"] }, replyAsBinary(reply, listener));
  };
};

/** What is not JSON becomes bytes that are no message either, so the client refuses it in its own way. */
function asBinary(schema: DescMessage, json: string): Buffer {
  try {
    return Buffer.from(toBinary(schema, fromJsonString(schema, json, { ignoreUnknownFields: true })));
  } catch {
    return Buffer.from([0xff]);
  }
}

function replyAsBinary(schema: DescMessage, listener: ReplyListener): ReplyListener {
  const parts: Uint8Array[] = [];
  return {
    ...listener,
    data: (bytes) => void parts.push(bytes),
    end(header) {
      listener.data(asBinary(schema, Buffer.concat(parts).toString()));
      listener.end(header);
    },
  };
}

function eventsAsBinary(listener: ReplyListener): ReplyListener {
  const decoder = new TextDecoder();
  const parser = createParser({
    onEvent({ event = "message", data }) {
      listener.data(
        Buffer.from(`event: ${event}\ndata: ${asBinary(BatchSchema, data).toString("base64")}\n\n`),
      );
    },
  });
  return { ...listener, data: (bytes) => parser.feed(decoder.decode(bytes, { stream: true })) };
}
