import { type DescMessage, fromBinary, type MessageShape, toBinary } from "@bufbuild/protobuf";
import type { Batch, Frame } from "../../../../gen/towline/v1/batch_pb.js";
import {
  type AppendRequest,
  type OpenResponse,
  OpenResponseSchema,
} from "../../../../gen/towline/v1/session_pb.js";
import {
  type Client,
  connect,
  type EditorBuffer,
  type EditorDocument,
  type NetworkCarrier,
  TowlineError,
} from "../../../../reference-impl/client/index.js";
import { Channel } from "../../../../reference-impl/session/channel.js";
import { Session } from "../../../../reference-impl/session/session.js";
import type { ClientAdapterOptions } from "../../../subjects/client-adapter.js";
import { tamperWithRequest } from "../../tamper.js";
import type { Defect } from "../defect.js";

export type Wrapping = Partial<ClientAdapterOptions>;
export type ClientDefect = Defect<Wrapping>;

type Method = (...args: never[]) => unknown;
type Complete = EditorDocument["complete"];

export function defect(
  [name, rule, check]: [name: string, rule: string, check: string],
  description: string,
  apply: () => Wrapping,
): ClientDefect {
  return { name, rule, check, description, apply };
}

/** One ordered stream, so that a defect is not set off early by a change of carrier. */
const ON_DUPLEX: Wrapping = { carriers: ["duplex"] };

/** Replaces a public method. `wrap` gets the original, bound to the object that it was called on. */
export function around<K extends string, T extends Record<K, Method>>(
  target: T,
  name: K,
  wrap: (original: T[K], self: T) => T[K],
): Wrapping {
  const original = target[name];
  function replacement(this: T, ...args: never[]) {
    return wrap(original.bind(this) as T[K], this)(...args);
  }
  Object.assign(target, { [name]: replacement });
  return ON_DUPLEX;
}

/** Replaces a public getter. */
export function always<T extends object, K extends keyof T>(target: T, name: K, get: () => T[K]): Wrapping {
  Object.defineProperty(target, name, { get });
  return ON_DUPLEX;
}

/** Changes each batch before the session takes it. */
export function hearing(change: (batch: Batch, session: Session) => unknown): Wrapping {
  return around(Session.prototype, "handleBatch", (handle, session) => (batch, now) => {
    change(batch, session);
    handle(batch, now);
  });
}

/** Takes offence at a batch, and closes the session. */
export function offendedBy(offends: (batch: Batch, session: Session) => boolean): Wrapping {
  return hearing(
    (batch, session) =>
      offends(batch, session) && session.close(new TowlineError("protocol_error", "offended")),
  );
}

/** Reads a code in an `end` as another. */
export function mistaking(code: number, taken: number): Wrapping {
  return hearing(({ frames }) => {
    for (const { body } of frames) {
      if (body.case === "end" && body.value.code === code) body.value.code = taken;
    }
  });
}

/** Changes each batch that the session makes. */
export function saying(change: (batch: Batch) => unknown): Wrapping {
  return around(Session.prototype, "pollBatch", (poll) => (...args) => {
    const batch = poll(...args);
    if (batch) change(batch);
    return batch;
  });
}

/** Changes each frame as it leaves. `kind` is known for the client's own channels. */
export function framing(
  change: (frame: Frame, kind: string | undefined) => Partial<Frame> | false,
): Wrapping {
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
): Wrapping {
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
): Wrapping {
  return around(Channel.prototype, "read", (read, channel) => () => {
    const bytes = read();
    if (!bytes || channel.kind !== kind) return bytes;
    const message = fromBinary(schema, bytes);
    change(message);
    return toBinary(schema, message);
  });
}

export interface Call {
  readonly method: string;
  url: string;
  readonly headers: Headers;
  body: Uint8Array;
  /** Makes the call, as it is now. */
  send(): Promise<Response>;
}

/** Stands between the client and the network. */
export function fetching(carriers: NetworkCarrier[], between: (call: Call) => Promise<Response>): Wrapping {
  const wrapped: typeof fetch = (input, init) => {
    const url = String(input);
    const call: Call = {
      method: url.slice(url.lastIndexOf("/") + 1),
      url,
      headers: new Headers(init?.headers),
      body: init?.body as Uint8Array,
      send: () => fetch(call.url, { ...init, headers: call.headers, body: new Uint8Array(call.body) }),
    };
    return between(call);
  };
  return { carriers, connect: (url, options) => connect(url, { ...options, fetch: wrapped }) };
}

/** Changes each request but `Open`. */
export function requesting(
  carrier: NetworkCarrier,
  change: (request: AppendRequest, method: string) => unknown,
): Wrapping {
  return fetching([carrier], (call) => {
    if (call.method !== "Open") {
      call.body = tamperWithRequest(call.body, false, (request) => change(request, call.method));
    }
    return call.send();
  });
}

export function protoReply(bytes: Uint8Array): Response {
  return new Response(new Uint8Array(bytes), { headers: { "content-type": "application/proto" } });
}

/** Makes the call, and changes its unary reply. */
export async function changeReply<D extends DescMessage>(
  call: Call,
  schema: D,
  change: (reply: MessageShape<D>) => unknown,
): Promise<Response> {
  const reply = await call.send();
  if (!reply.ok) return reply;
  const message = fromBinary(schema, new Uint8Array(await reply.arrayBuffer()));
  change(message);
  return protoReply(toBinary(schema, message));
}

/** Makes the call, and passes its event stream through `transformer`. */
export async function changeStream(
  call: Call,
  transformer: Transformer<Uint8Array, Uint8Array>,
): Promise<Response> {
  const reply = await call.send();
  return new Response(reply.body?.pipeThrough(new TransformStream(transformer)), reply);
}

/** Goes by other terms than the server stated. */
export function misreading(carriers: NetworkCarrier[], change: (terms: OpenResponse) => unknown): Wrapping {
  return fetching(carriers, (call) =>
    call.method === "Open" ? changeReply(call, OpenResponseSchema, change) : call.send(),
  );
}

/** Changes each client once it has connected. */
export function onClient(change: (client: Client) => unknown, base = connect): Wrapping {
  return {
    async connect(url, options) {
      const client = await base(url, options);
      change(client);
      return client;
    },
  };
}

/** Wraps `complete` on each of a client's documents. */
export function wrapComplete(
  client: Client,
  wrap: (complete: Complete, buffer: EditorBuffer) => Complete,
): void {
  around(client, "open", (open) => (buffer, options) => {
    const document = open(buffer, options);
    return { complete: wrap(document.complete.bind(document), buffer), close: () => document.close() };
  });
}

export function completing(wrap: Parameters<typeof wrapComplete>[1]): Wrapping {
  return onClient((client) => wrapComplete(client, wrap));
}
