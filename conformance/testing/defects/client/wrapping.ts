import { type DescMessage, fromBinary, type MessageShape, toBinary } from "@bufbuild/protobuf";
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
} from "../../../../reference-impl/client/index.js";
import type { ClientAdapterOptions } from "../../../subjects/client-adapter.js";
import { tamperWithRequest } from "../../tamper.js";
import type { Defect } from "../defect.js";
import { around } from "../patches.js";

export * from "../patches.js";

export type Wrapping = Partial<ClientAdapterOptions>;
export type ClientDefect = Defect<Wrapping>;

type Complete = EditorDocument["complete"];

export function defect(
  [name, rule, check]: [name: string, rule: string, check: string],
  description: string,
  apply: () => Wrapping,
): ClientDefect {
  return { name, rule, check, description, apply };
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
