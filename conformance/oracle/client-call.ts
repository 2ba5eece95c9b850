import { CallStage } from "../../gen/towline/conformance/v1/client_pb.js";
import { Outcome, ToolRequestSchema, ToolResponseSchema } from "../../gen/towline/v1/tool_pb.js";
import type { PeerChannel } from "../peer/channel.js";
import { expectEqual, quote, Violation } from "../watch.js";
import { type Application, type Exchange, messagesOf } from "./client-application.js";
import { numbers } from "./client-session.js";

/** The one tool that the checks' tasks offer. */
export const TOOL = "puppet";

export interface CallOptions {
  readonly name?: string;
  readonly argumentsJson?: string;
  readonly timeoutMs?: number;
}

/** One call that the peer makes of a client's tool. */
export class ClientCall {
  readonly channel: PeerChannel;
  readonly #number = ++numbers.call;
  readonly #application: Application;

  constructor(application: Application, task: Exchange, options: CallOptions = {}) {
    const request = { task: task.channel.id, name: TOOL, argumentsJson: `{"call":${this.#number}}` };
    this.#application = application;
    this.channel = application.session.peer.open("tool");
    this.channel.send(ToolRequestSchema, { ...request, ...options });
    this.channel.finish();
  }

  /** How often the adapter has reported a stage. */
  count(stage: CallStage): number {
    return this.#application.events.filter(
      (event) => event.case === "call" && event.value.call === this.#number && event.value.stage === stage,
    ).length;
  }

  async reaches(stage: CallStage, rule: string, expected: string): Promise<void> {
    await this.#application.session.watch.until(rule, expected, () => this.count(stage) > 0);
  }

  /** Waits for the client to ask the user. One that starts the tool unasked is judged by what follows. */
  async asked(): Promise<void> {
    const over = () => this.count(CallStage.ASKED) + this.count(CallStage.STARTED) > 0;
    await this.#application.session.watch.until("TOL-4", "the call to reach the application", over);
  }

  async decide(approved: boolean): Promise<void> {
    await this.#application.session.ask({ case: "decide", value: { call: this.#number, approved } });
  }

  async start(): Promise<void> {
    await this.asked();
    await this.decide(true);
    await this.reaches(CallStage.STARTED, "TOL-4", "an approved tool to start");
  }

  async end(text: string, fails = false): Promise<void> {
    await this.#application.session.ask({ case: "endCall", value: { call: this.#number, text, fails } });
  }

  /** Waits for the channel's end, by when the tool may have started only `starts` times, under `rule`. */
  async ended(rule: string, what: string, starts: number): Promise<string | undefined> {
    const { watch, ask } = this.#application.session;
    const excess = () => this.count(CallStage.STARTED) > starts;
    const waitRule = this.channel.cancelled ? rule : "TOL-4";
    await watch.until(waitRule, `an end to ${what}`, () => this.channel.code ?? excess());
    await ask({ case: "sync", value: {} });
    if (excess()) {
      throw new Violation(rule, `${starts ? "one run" : "no run"} of the tool for ${what}`, "it was started");
    }
    return this.channel.code;
  }

  /** The same, for a call that was not cancelled. It gives the one result (TOL-4). */
  async result(rule: string, what: string, starts: number): Promise<{ outcome: string; text: string }> {
    expectEqual("TOL-4", `the end of ${what}`, await this.ended(rule, what, starts), "OK");
    const bodies = messagesOf(this.channel, ToolResponseSchema).map(({ body }) => body);
    const result = bodies.find((body) => body.case === "result");
    if (!result || result !== bodies.at(-1)) {
      throw new Violation("TOL-4", `one result of ${what}, last`, quote(bodies.map((body) => body.case)));
    }
    return { outcome: Outcome[result.value.outcome] ?? "UNKNOWN", text: result.value.text };
  }
}
