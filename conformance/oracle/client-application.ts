import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { Outcome, type Settled } from "../../gen/towline/conformance/v1/client_pb.js";
import type { AdapterEvent } from "../adapter/adapter.js";
import type { PeerChannel } from "../peer/channel.js";
import type { Host } from "../peer/host.js";
import { LOST } from "../peer/server.js";
import { quote, Violation } from "../watch.js";
import { type ClientSession, numbers } from "./client-session.js";

/** A task or a pipe that the client has opened. */
export interface Exchange {
  readonly request: number;
  readonly channel: PeerChannel;
}

/** What a client's application has got of its tasks, tool calls, diffs and pipes. */
export class Application {
  readonly events: AdapterEvent[] = [];

  constructor(readonly session: ClientSession) {
    session.onReport = (event) => void this.events.push(event);
  }

  settled(request: number): Settled | undefined {
    return this.events
      .flatMap(({ case: kind, value }) => (kind === "settled" ? [value] : []))
      .find((one) => one.request === request);
  }

  /** Asks for a task or a pipe that is called `name`, and gives the request's number. */
  async request(kind: "task" | "pipe", name: string, tools: string[] = []): Promise<number> {
    const request = ++numbers.request;
    await this.session.ask(
      kind === "task"
        ? { case: "task", value: { request, prompt: name, tools } }
        : { case: "pipe", value: { request, name } },
    );
    return request;
  }

  /** The same, and waits for the channel's first message. */
  async open(kind: "task" | "pipe", name: string, tools?: string[]): Promise<Exchange> {
    const { peer, watch } = this.session;
    const earlier = peer.accepted(kind).length;
    const request = await this.request(kind, name, tools);
    const channel = await watch.until("SES-11", `a ${kind} channel`, () => peer.accepted(kind)[earlier]);
    await watch.until(
      kind === "pipe" ? "PIP-1" : "SES-11",
      `the ${kind}'s first message`,
      () => channel.messages[0],
    );
    return { request, channel };
  }

  async expectResult(rule: string, what: string, request: number, text: string): Promise<void> {
    const settled = await this.#settling(rule, what, request);
    if (settled.outcome !== Outcome.RESULT || settled.text !== text) {
      throw new Violation(rule, `${what} to have the result ${quote(text)}`, describe(settled));
    }
  }

  async expectNoResult(rule: string, what: string, request: number): Promise<void> {
    const settled = await this.#settling(rule, what, request);
    if (settled.outcome === Outcome.RESULT) {
      throw new Violation(rule, `no success for ${what}`, describe(settled));
    }
  }

  /** Tells the client that its session is lost, and gives the host of the next one. */
  loseSession(): Host {
    const { host, peer } = this.session;
    const successor = host.succeed();
    peer.mayClose = true;
    host.end(LOST);
    return successor;
  }

  #settling(rule: string, what: string, request: number): Promise<Settled> {
    return this.session.watch.until(rule, `${what} to settle`, () => this.settled(request));
  }
}

/** The messages that the client has sent on a channel. */
export function messagesOf<D extends DescMessage>(channel: PeerChannel, schema: D): MessageShape<D>[] {
  return channel.messages.map((bytes) => channel.read(schema, bytes));
}

function describe({ outcome, text }: Settled): string {
  return `${Outcome[outcome]} ${quote(text)}`;
}
