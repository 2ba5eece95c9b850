// Patches to the session core, which both roles of the reference share.
import { type DescMessage, fromBinary, type MessageShape, toBinary } from "@bufbuild/protobuf";
import type { Batch, Frame } from "../../../gen/towline/v1/batch_pb.js";
import { Channel } from "../../../reference-impl/session/channel.js";
import { TowlineError } from "../../../reference-impl/session/errors.js";
import { Session } from "../../../reference-impl/session/session.js";

/** What the adapter of a patched subject declares, in either role. */
export interface Patched {
  readonly carriers: "duplex"[];
}

type Method = (...args: never[]) => unknown;

/** One ordered stream, so that a defect is not set off early by a change of carrier. */
export const ON_DUPLEX: Patched = { carriers: ["duplex"] };

/** Replaces a public method. `wrap` gets the original, bound to the object that it was called on. */
export function around<K extends string, T extends Record<K, Method>>(
  target: T,
  name: K,
  wrap: (original: T[K], self: T) => T[K],
): Patched {
  const original = target[name];
  function replacement(this: T, ...args: never[]) {
    return wrap(original.bind(this) as T[K], this)(...args);
  }
  Object.assign(target, { [name]: replacement });
  return ON_DUPLEX;
}

/** Replaces a public getter. */
export function always<T extends object, K extends keyof T>(target: T, name: K, get: () => T[K]): Patched {
  Object.defineProperty(target, name, { get });
  return ON_DUPLEX;
}

/** Changes each batch before the session takes it. */
export function hearing(change: (batch: Batch, session: Session) => unknown): Patched {
  return around(Session.prototype, "handleBatch", (handle, session) => (batch, now) => {
    change(batch, session);
    handle(batch, now);
  });
}

/** Takes offence at a batch, and closes the session. */
export function offendedBy(offends: (batch: Batch, session: Session) => boolean): Patched {
  return hearing(
    (batch, session) =>
      offends(batch, session) && session.close(new TowlineError("protocol_error", "offended")),
  );
}

/** Reads a code in an `end` as another. */
export function mistaking(code: number, taken: number): Patched {
  return hearing(({ frames }) => {
    for (const { body } of frames) {
      if (body.case === "end" && body.value.code === code) body.value.code = taken;
    }
  });
}

/** Changes each batch that the session makes. */
export function saying(change: (batch: Batch) => unknown): Patched {
  return around(Session.prototype, "pollBatch", (poll) => (...args) => {
    const batch = poll(...args);
    if (batch) change(batch);
    return batch;
  });
}

/** Changes each frame as it leaves. `kind` is known for the subject's own channels. */
export function framing(change: (frame: Frame, kind: string | undefined) => Partial<Frame> | false): Patched {
  const kinds = new Map<number, string>();
  return saying((batch) => {
    batch.frames = batch.frames.map((frame) => {
      if (frame.body.case === "open") kinds.set(frame.channel, frame.body.value.kind);
      return { ...frame, ...change(frame, kinds.get(frame.channel)) };
    });
  });
}

/** Changes each message that is sent on one kind of channel. If `change` gives a list, that is sent instead. */
export function sending<D extends DescMessage>(
  kind: string,
  schema: D,
  change: (message: MessageShape<D>, channel: Channel) => unknown,
): Patched {
  return around(Channel.prototype, "send", (send, channel) => (bytes) => {
    if (channel.kind !== kind) return send(bytes);
    const message = fromBinary(schema, bytes);
    const instead = change(message, channel);
    for (const one of Array.isArray(instead) ? instead : [message]) send(toBinary(schema, one));
  });
}

/** Changes each message that is read from one kind of channel. */
export function reading<D extends DescMessage>(
  kind: string,
  schema: D,
  change: (message: MessageShape<D>) => unknown,
): Patched {
  return around(Channel.prototype, "read", (read, channel) => () => {
    const bytes = read();
    if (!bytes || channel.kind !== kind) return bytes;
    const message = fromBinary(schema, bytes);
    change(message);
    return toBinary(schema, message);
  });
}
