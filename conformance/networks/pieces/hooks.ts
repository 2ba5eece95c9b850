import { collect } from "./bodies.js";
import { type Body, type Hook, keepFields, type RelayReply, type RelayRequest } from "./http-message.js";

/** Holds a reply, headers included, until it has ended. */
export const holdWholeReply: Hook = async (request, forward) => {
  const reply = await forward(request);
  return { ...reply, body: [await collect(reply.body)] };
};

/** Passes each reply's headers at once, and its body through `change`. */
export function onReplyBody(change: (body: Body, reply: RelayReply) => Body): Hook {
  return async (request, forward) => {
    const reply = await forward(request);
    return { ...reply, body: change(reply.body, reply) };
  };
}

/** Applies `hook` to the requests for which `strikes` says so, and passes the rest. */
export function when(strikes: (request: RelayRequest) => boolean, hook: Hook): Hook {
  return (request, forward) => (strikes(request) ? hook(request, forward) : forward(request));
}

/** For a reply whose body is about to change. */
export function withoutLength(reply: RelayReply): RelayReply {
  return { ...reply, headers: keepFields(reply.headers, (name) => name !== "content-length") };
}

/** Whether a reply is of a type that stays open: an event stream, or a gRPC or Connect stream. */
export function isStream(reply: RelayReply): boolean {
  return /^(text\/event-stream|application\/(grpc|connect\+))/.test(String(reply.headers["content-type"]));
}
