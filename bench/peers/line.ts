// The least that an application needs on a library that only moves messages: requests by id, tokens, an end and a
// cancel. It has no acknowledgement, credit or replay.
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo, Server } from "node:net";
import { type Peer, type Producer, REQUESTS, type Session, type Tls } from "./peer.js";

const KIND = { token: 0, end: 1, reply: 2, request: 3, cancel: 4, upload: 5 } as const;

export interface Message {
  readonly kind: number;
  /** Its remainder by `REQUESTS` is the request. */
  readonly id: number;
  readonly text: string;
}

/** Returns a promise only if the library asks the sender to wait. */
export type Send = (message: Message) => Promise<unknown> | undefined;
export type Receive = (message: Message) => void;

/** One standing two-way line a session. */
export interface Line {
  listen(accept: (send: Send) => Receive, tls: Tls | undefined): Promise<string>;
  dial(url: string, receive: Receive): Promise<{ send: Send; close(): unknown }>;
}

export function httpServer(tls: Tls | undefined, listener?: RequestListener) {
  return tls ? createSecureServer(tls, listener) : createServer(listener);
}

export function loopbackUrl(port: number, tls: Tls | undefined): string {
  return `${tls ? "https" : "http"}://127.0.0.1:${port}`;
}

export async function listenOn(server: Server, tls: Tls | undefined): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return loopbackUrl((server.address() as AddressInfo).port, tls);
}

export function answer(producer: Producer, send: Send): Receive {
  const running = new Map<number, AbortController>();
  const stream = async (id: number, tokens: AsyncIterable<string>): Promise<void> => {
    for await (const text of tokens) {
      const full = send({ kind: KIND.token, id, text });
      if (full) await full;
    }
    running.delete(id);
    send({ kind: KIND.end, id, text: "" });
  };
  return ({ kind, id, text }) => {
    if (kind === KIND.cancel) running.get(id)?.abort();
    if (kind === KIND.upload) producer.uploaded?.(text);
    if (kind !== KIND.request) return;
    const call = new AbortController();
    const reply = producer.respond(id % REQUESTS, call);
    if (typeof reply === "string") return void send({ kind: KIND.reply, id, text: reply });
    running.set(id, call);
    // A failure here is a lost connection, which the client finds for itself.
    stream(id, reply).catch(() => {});
  };
}

interface Waiting {
  onToken(token: string): void;
  resolve(): void;
  reject(error: unknown): void;
}

async function sessionOn(dial: (receive: Receive) => ReturnType<Line["dial"]>): Promise<Session> {
  const waiting = new Map<number, Waiting>();
  let made = 0;
  const { send, close } = await dial(({ kind, id, text }) => {
    const request = waiting.get(id);
    try {
      if (kind !== KIND.end) request?.onToken(text);
    } catch (error) {
      request?.reject(error);
    }
    if (kind === KIND.token) return;
    waiting.delete(id);
    request?.resolve();
  });
  return {
    request: (request, onToken, { signal, keystroke = "" } = {}) =>
      new Promise((resolve, reject) => {
        const id = made++ * REQUESTS + request;
        waiting.set(id, { onToken, resolve, reject });
        signal?.addEventListener("abort", () => {
          send({ kind: KIND.cancel, id, text: "" });
          reject(signal.reason);
        });
        send({ kind: KIND.request, id, text: keystroke });
      }),
    upload: (text) => void send({ kind: KIND.upload, id: 0, text }),
    close,
  };
}

export function overLine({ listen, dial }: Line): Peer {
  return {
    serve: (producer, tls) => listen((send) => answer(producer, send), tls),
    connect: (url) => sessionOn((receive) => dial(url, receive)),
  };
}
