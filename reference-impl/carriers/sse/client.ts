import { create } from "@bufbuild/protobuf";
import { createParser } from "eventsource-parser";
import { type Batch, BatchSchema } from "../../../gen/towline/v1/batch_pb.js";
import { EventsRequestSchema } from "../../../gen/towline/v1/session_pb.js";
import { fromBase64 } from "../../runtime/platform.js";
import { decode, encode } from "../../session/codec.js";
import { TowlineError } from "../../session/errors.js";
import type { Carrier } from "../carrier.js";
import { type HttpSession, Uplink } from "../http/uplink.js";

/** Returns a function that takes an event stream's bytes, split anywhere, and passes on its batches (SSE-3). */
export function eventReader(
  maxEventBytes: number,
  receive: (batch: Batch) => void,
): (bytes: Uint8Array) => void {
  const decoder = new TextDecoder();
  const parser = createParser({
    maxBufferSize: maxEventBytes,
    onEvent({ event, data }) {
      if (!event || event === "message") receive(decode(BatchSchema, fromBase64(data)));
    },
    onError({ type }) {
      if (type === "max-buffer-size-exceeded")
        throw new TowlineError("resource_exhausted", "an event is too long");
    },
  });
  return (bytes) => parser.feed(decoder.decode(bytes, { stream: true }));
}

export function sseCarrier(session: HttpSession): Carrier {
  const { service, key, maxBodyBytes } = session;
  return {
    name: "sse",
    attach(attachment, batch, listener) {
      const uplink = new Uplink(session, attachment, listener);
      uplink.down = service.call(
        {
          method: "Events",
          body: encode(EventsRequestSchema, create(EventsRequestSchema, { key, attachment, batch })),
          requestType: "application/proto",
          replyTypes: ["text/event-stream"],
          headers: { accept: "text/event-stream" },
        },
        {
          data: eventReader(maxBodyBytes, (received) => {
            if (!uplink.closed) listener.receive(received);
          }),
          end: () => listener.fail(new TowlineError("connection_lost", "the event stream ended")),
          fail: listener.fail,
        },
      );
      return uplink;
    },
  };
}
