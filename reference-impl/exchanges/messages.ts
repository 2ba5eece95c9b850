import { create, type DescMessage, type MessageInitShape, type MessageShape } from "@bufbuild/protobuf";
import type { Channel } from "../session/channel.js";
import { decode, encode } from "../session/codec.js";
import type { TowlineError } from "../session/errors.js";

/** Queues a message in the session's encoding (SES-3). */
export function sendMessage<D extends DescMessage>(
  channel: Channel,
  schema: D,
  init: MessageInitShape<D>,
): void {
  channel.send(encode(schema, create(schema, init), channel.owner.terms.codec));
}

/** Consumes the next message, if there is one. A malformed one fails the channel (CHN-9). */
export function readMessage<D extends DescMessage>(channel: Channel, schema: D): MessageShape<D> | undefined {
  const bytes = channel.read();
  if (!bytes) return undefined;
  try {
    return decode(schema, bytes, channel.owner.terms.codec);
  } catch (error) {
    channel.fail(error as TowlineError);
    // The `end` may have come in the same batch, and must not make this look like a success.
    channel.error ??= error as TowlineError;
    return undefined;
  }
}
