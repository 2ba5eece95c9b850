import { create } from "@bufbuild/protobuf";
import type { Batch, Frame } from "../../../../gen/towline/v1/batch_pb.js";
import type { OpenRequest, OpenResponse } from "../../../../gen/towline/v1/session_pb.js";
import { type Code, StatusSchema } from "../../../../gen/towline/v1/status_pb.js";
import { Hub, type Sink } from "../../../../reference-impl/carriers/hub.js";
import { createServer, type RequestHandler, TowlineError } from "../../../../reference-impl/server/index.js";
import { Sessions } from "../../../../reference-impl/server/sessions.js";
import { Channel } from "../../../../reference-impl/session/channel.js";
import type { ScriptedOptions, ServerAdapterOptions } from "../../../subjects/server-adapter.js";
import { channelDefects } from "../client/channels.js";
import { sessionDefects } from "../client/session.js";
import type { Defect } from "../defect.js";
import { around, framing, hearing, ON_DUPLEX } from "../patches.js";

export type Wrapping = Partial<ServerAdapterOptions>;
export type ServerDefect = Defect<Wrapping>;

export function defect(
  [name, rule, check]: [name: string, rule: string, check: string],
  description: string,
  apply: () => Wrapping,
): ServerDefect {
  return { name, rule, check, description, apply };
}

/** One of the client's defects that lies in the session core, and so is a server's too. */
export function inCore(name: string, check?: string): ServerDefect {
  const found = [...sessionDefects, ...channelDefects].find((one) => one.name === name);
  if (!found) throw new Error(`there is no defect "${name}"`);
  return defect([name, found.rule, check ?? found.check], found.description, () => {
    found.apply();
    return ON_DUPLEX;
  });
}

/** Replaces some of the options of each server, the spares included. */
export function withOptions(change: (options: ScriptedOptions) => Partial<ScriptedOptions>): Wrapping {
  const make = (options: ScriptedOptions) => createServer({ ...options, ...change(options) });
  return { createServer: make, createSpare: make };
}

/** Sees each HTTP request first, with the name of its method. If `before` gives true, it has answered. */
export function serving(before: (method: string, ...call: Parameters<RequestHandler>) => unknown): Wrapping {
  return {
    createServer(options) {
      const server = createServer(options);
      around(server, "handler", (handle) => (request, response) => {
        if (before(request.url?.split("/").at(-1) ?? "", request, response) !== true)
          handle(request, response);
      });
      return server;
    },
  };
}

/** Changes each `Open` request before it is served, or its reply after. */
export function opening(change: {
  request?: (request: OpenRequest) => unknown;
  reply?: (reply: OpenResponse) => unknown;
}): Wrapping {
  return around(Sessions.prototype, "open", (open) => (principal, request, ...rest) => {
    change.request?.(request);
    const reply = open(principal, request, ...rest);
    change.reply?.(reply);
    return reply;
  });
}

/** Sees each stream and `Poll` before it is attached. If `before` gives true, it is not. */
export function attaching(
  before: (attachment: number, sink: Sink, batch: Batch | undefined, hub: Hub) => unknown,
): Wrapping {
  return around(Hub.prototype, "attach", (attach, hub) => (attachment, sink, batch) => {
    if (before(attachment, sink, batch, hub) !== true) attach(attachment, sink, batch);
  });
}

/** Changes each batch on its way down a stream or a `Poll`. */
export function downward(change: (batch: Batch) => Partial<Batch>): Wrapping {
  return attaching((_, sink) =>
    around(sink, "send", (send) => (batch) => send({ ...batch, ...change(batch) })),
  );
}

/** Changes each reply to `Append`. */
export function replying(change: (reply: Batch, request: Batch) => Partial<Batch>): Wrapping {
  return around(Hub.prototype, "append", (append) => (attachment, batch) => {
    const reply = append(attachment, batch);
    return { ...reply, ...change(reply, batch) };
  });
}

export function lose(hub: Hub | undefined): void {
  hub?.close(new TowlineError("session_lost", "dropped"));
}

/** Gives a function that ends the session that the server last heard from. */
export function latestSession(): () => void {
  let latest: Hub | undefined;
  around(Hub.prototype, "receive", (receive, hub) => (...args) => {
    latest = hub;
    receive(...args);
  });
  return () => lose(latest);
}

export function ending(code: Code): Pick<Frame, "body"> {
  return { body: { case: "end", value: create(StatusSchema, { code }) } };
}

/** Sends one code in place of another, on one kind of the client's channels. */
export function recoding(kind: string, code: Code, sent: Code): Wrapping {
  const kinds = new Map<number, string>();
  hearing(({ frames }) => {
    for (const { channel, body } of frames) if (body.case === "open") kinds.set(channel, body.value.kind);
  });
  return framing(
    ({ channel, body }) =>
      kinds.get(channel) === kind && body.case === "end" && body.value.code === code && ending(sent),
  );
}

/** Holds back the messages of one kind of channel until its `finish`. */
export function awaitingFinish(kind: string): Wrapping {
  return around(
    Channel.prototype,
    "read",
    (read, channel) => () => (channel.kind === kind && !channel.finished ? undefined : read()),
  );
}

export function never(): AbortSignal {
  return new AbortController().signal;
}
