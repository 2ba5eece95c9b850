import { randomUUID } from "node:crypto";
import { create, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import { type ActionSchema, type Called, ScriptSchema } from "../../gen/towline/conformance/v1/server_pb.js";
import { CompletionResponseSchema } from "../../gen/towline/v1/completion_pb.js";
import { TaskRequestSchema, TaskResponseSchema } from "../../gen/towline/v1/task_pb.js";
import type { Chunks } from "../../gen/towline/v1/text_pb.js";
import type { Adapter, AdapterEvent } from "../adapter/adapter.js";
import type { PeerChannel } from "../peer/channel.js";
import { expectEqual, HarnessError, quote, Violation } from "../watch.js";
import type { ServerStage } from "./play.js";
import type { RequestOptions, ServerDocument } from "./server-document.js";
import type { ServerSession } from "./server-session.js";

export type Action = NonNullable<MessageInitShape<typeof ActionSchema>["verb"]>;

export const GATE: Action = { case: "gate", value: {} };

export function say(value: string): Action {
  return { case: "say", value };
}

export function scriptLine(id: string, actions: readonly Action[]): string {
  const script = create(ScriptSchema, { id, actions: actions.map((verb) => ({ verb })) });
  return `${toJsonString(ScriptSchema, script)}\n`;
}

export function adapterOf({ adapter }: ServerStage): Adapter {
  if (!adapter) {
    throw new HarnessError("This check needs an adapter");
  }
  return adapter;
}

/** Joins the chunks of one stream of text, and holds their numbers and lengths to `rule`. */
export class ChunkStream {
  text = "";
  #count = 0;

  constructor(readonly rule: string) {}

  take({ first, text, lengths }: Chunks): void {
    expectEqual(this.rule, "the number of the next chunk", first, this.#count);
    if (lengths.length > 0 && (lengths.includes(0) || lengths.reduce((a, b) => a + b) !== text.length)) {
      throw new Violation(this.rule, `lengths above 0 that add up to ${text.length}`, quote(lengths));
    }
    let offset = 0;
    for (const length of lengths) {
      if (!text.slice(offset, offset + length).isWellFormed()) {
        throw new Violation("TXT-3", "no chunk boundary in a surrogate pair", quote({ text, lengths }));
      }
      offset += length;
    }
    this.#count += lengths.length || 1;
    this.text += text;
  }
}

/** A script that a request has carried to the server. */
export interface Run {
  readonly name: string;
  readonly channel: PeerChannel;
  readonly chunks: ChunkStream;
  /** A task's plans so far. */
  readonly plans: string[];
}

/** Sends scripts to a server under test on one session, and keeps what its adapter reports of them. */
export class Scripts {
  /** The name of the run at each gate that was reached, in order. */
  readonly gated: string[] = [];
  readonly stopped = new Set<string>();
  readonly called: Called[] = [];
  readonly #session: ServerSession;
  /** This session's runs. Reports about those of earlier ones may still come. */
  readonly #names = new Set(["hold"]);

  constructor(session: ServerSession) {
    const { stage, watch } = session;
    this.#session = session;
    adapterOf(stage).listener = {
      report: (event) => watch.observe(() => this.#take(event)),
      fail: (error) => watch.fail(error),
    };
  }

  /** Adds a script to the end of a document, and gives the function that requests it at the version then latest. */
  write(document: ServerDocument, actions: readonly Action[]): (options?: RequestOptions) => Run {
    const id = randomUUID().slice(0, 8);
    const name = `${document.uri}#${id}`;
    this.#names.add(name);
    const start = document.buffer.text.length;
    document.edit({ start, end: start, text: scriptLine(id, actions) });
    return (options) => {
      const channel = document.request(document.stamp, { start, end: start }, options);
      const chunks = new ChunkStream("CMP-12");
      channel.onMessage = (bytes) => {
        const response = channel.read(CompletionResponseSchema, bytes);
        if (response.chunks?.text) {
          chunks.take(response.chunks);
        }
      };
      return { name, channel, chunks, plans: [] };
    };
  }

  /** Starts a task that offers each tool that its script calls. It sends no `finish`, which no server may wait for. */
  task(actions: readonly Action[]): Run {
    const id = randomUUID().slice(0, 8);
    const channel = this.#session.peer.open("task");
    const run: Run = { name: `task#${id}`, channel, chunks: new ChunkStream("TSK-2"), plans: [] };
    this.#names.add(run.name);
    const names = new Set(actions.flatMap((action) => (action.case === "call" ? action.value : [])));
    const tools = [...names].map((name) => ({ name, inputSchemaJson: '{"type":"object"}' }));
    channel.send(TaskRequestSchema, { prompt: scriptLine(id, actions), tools });
    channel.onMessage = (bytes) => {
      const { body } = channel.read(TaskResponseSchema, bytes);
      if (body.case === "text" && body.value.text) {
        run.chunks.take(body.value);
      } else if (body.case === "plan") {
        expectEqual(
          "TSK-2",
          "the next plan's revision",
          body.value.revision,
          run.plans.push(body.value.steps.join()),
        );
      }
    };
    return run;
  }

  /** Waits until a run has come to its first gate. If it does not, the server has broken `rule`. */
  async started(rule: string, what: string, { name, channel }: Pick<Run, "name" | "channel">): Promise<void> {
    await this.#session.watch.until(
      rule,
      `${what} to start`,
      () => this.gated.includes(name) || channel.code,
    );
    if (!this.gated.includes(name)) {
      throw new Violation(
        rule,
        `${what} to start`,
        `it ended with ${channel.code} ${quote(channel.status?.message)}`,
      );
    }
  }

  async release({ name }: Run, gates = 1): Promise<void> {
    await adapterOf(this.#session.stage).ask({ case: "release", value: { run: name, gates } });
  }

  #take(event: AdapterEvent): void {
    if (!event.value || !("run" in event.value) || !this.#names.has(event.value.run)) {
      return;
    }
    if (event.case === "gated") {
      this.gated.push(event.value.run);
    } else if (event.case === "stopped") {
      this.stopped.add(event.value.run);
    } else if (event.case === "called") {
      this.called.push(event.value);
    }
  }
}
