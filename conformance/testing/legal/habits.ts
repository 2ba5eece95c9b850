import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { OVERHEAD_BYTES } from "../../../reference-impl/session/batch.js";
import { ChannelTable } from "../../../reference-impl/session/channel-table.js";
import { Outflow } from "../../../reference-impl/session/outflow.js";
import { ReceiveBuffer } from "../../../reference-impl/session/receive-buffer.js";
import { SendBuffer } from "../../../reference-impl/session/send-buffer.js";
import { Session } from "../../../reference-impl/session/session.js";

/** Changes the reference from outside, within the rules. It calls `shown` whenever that makes a difference. */
export type Habit = (shown: () => void) => void;

const UNKNOWN_FIELD = 1999;
/** A message is added to only if that keeps it within the floor of `max_message_bytes`. */
const SHORT_MESSAGE_BYTES = 400;
/** Longer than the suite's `resend_ms`, so that most frames are acknowledged only when they are repeated. */
const LAZY_ACK_MS = 60;

export const oneFrameABatch: Habit = (shown) => {
  const { pollBatch } = Session.prototype;
  const { next } = ChannelTable.prototype;
  const { repeat } = SendBuffer.prototype;
  let full = false;
  Session.prototype.pollBatch = function (...args) {
    full = false;
    const batch = pollBatch.apply(this, args);
    full = false;
    if (batch && batch.frames.length > 1) {
      throw new Error("a batch has several frames");
    }
    return batch;
  };
  ChannelTable.prototype.next = function (...args) {
    if (full) {
      shown();
      return undefined;
    }
    const turn = next.apply(this, args);
    full = turn !== undefined;
    return turn;
  };
  SendBuffer.prototype.repeat = function () {
    full = true;
    return repeat.call(this);
  };
  const repeatWeight = Object.getOwnPropertyDescriptor(SendBuffer.prototype, "repeatWeight")?.get;
  Object.defineProperty(SendBuffer.prototype, "repeatWeight", {
    get() {
      return full ? 0 : repeatWeight?.call(this);
    },
  });
};

/** Three bytes split characters, tags and lengths. A long backlog gets larger fragments, to keep the run short. */
export const tinyFragments: Habit = (shown) => {
  const { take } = Outflow.prototype;
  Outflow.prototype.take = function (roomBytes) {
    const body = take.call(this, Math.min(roomBytes, OVERHEAD_BYTES + Math.max(3, this.queuedBytes >> 5)));
    if (body.case === "fragment" && body.value.length === 3) {
      shown();
    }
    return body;
  };
};

export const lazyAcks: Habit = (shown) => {
  const { handle } = ReceiveBuffer.prototype;
  ReceiveBuffer.prototype.handle = function (frame, now) {
    handle.call(this, frame, now + LAZY_ACK_MS);
    if (this.ackAt > now + LAZY_ACK_MS) {
      shown();
    }
  };
};

export const dropsEarlyFrames: Habit = (shown) => {
  const { handle } = ReceiveBuffer.prototype;
  ReceiveBuffer.prototype.handle = function (frame, now) {
    if (frame.sequence > this.received + 1) {
      shown();
    } else {
      handle.call(this, frame, now);
    }
  };
};

/** Rewrites short messages. No binary message of the protocol starts with a brace. */
export function rewriteMessages(change: {
  json(text: string): string;
  binary?(bytes: Uint8Array): Uint8Array;
}) {
  const { push } = Outflow.prototype;
  Outflow.prototype.push = function (message) {
    const text = Buffer.from(message).toString();
    const rewrite = () => (text.startsWith("{") ? Buffer.from(change.json(text)) : change.binary?.(message));
    push.call(this, (message.length <= SHORT_MESSAGE_BYTES && rewrite()) || message);
  };
}

export const unknownFields: Habit = (shown) => {
  const field = { no: UNKNOWN_FIELD, wireType: WireType.Varint, data: new Uint8Array([7]) };
  const encoded = new BinaryWriter().tag(field.no, field.wireType).raw(field.data).finish();
  rewriteMessages({
    json: (text) => JSON.stringify({ fromTheFuture: { list: [7] }, ...JSON.parse(text) }),
    binary: (bytes) => Buffer.concat([bytes, encoded]),
  });
  const { pollBatch } = Session.prototype;
  Session.prototype.pollBatch = function (...args) {
    const batch = pollBatch.apply(this, args);
    for (const message of batch ? [batch, ...batch.frames] : []) {
      message.$unknown = [field];
      shown();
    }
    return batch;
  };
};
