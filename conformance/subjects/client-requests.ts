import {
  type OpenPipe,
  Outcome,
  type RecordDiff,
  type StartTask,
  type WritePipe,
} from "../../gen/towline/conformance/v1/client_pb.js";
import { DiffKind } from "../../gen/towline/v1/diffs_pb.js";
import type { Client, Diff, Pipe, TaskEvent } from "../../reference-impl/client/index.js";
import { PuppetTools } from "./client-tools.js";
import { report } from "./stdio.js";

/** The requests of one client: starts them, and reports how each settles. */
export class ClientRequests {
  readonly tools = new PuppetTools();
  readonly #controllers = new Map<number, AbortController>();
  /** Each resolves once the earlier writes are done. */
  readonly #pipes = new Map<number, Promise<Pipe>>();

  constructor(readonly client: Client) {}

  /** `work` resolves to the result, or to nothing if there is none. */
  start(request: number, work: (signal: AbortSignal) => Promise<string | undefined>): undefined {
    const controller = new AbortController();
    const { signal } = controller;
    const settle = (outcome: Outcome, text = "") =>
      report({ case: "settled", value: { request, outcome, text } });
    this.#controllers.set(request, controller);
    work(signal).then(
      (text) => settle(text === undefined ? Outcome.NOTHING : Outcome.RESULT, text),
      (error: unknown) =>
        error === signal.reason ? settle(Outcome.NOTHING) : settle(Outcome.ERROR, String(error)),
    );
  }

  cancel(request: number): undefined {
    this.#controllers.get(request)?.abort();
  }

  task({ request, prompt, tools: names }: StartTask): undefined {
    const tools = names.map((name) => this.tools.tool(name));
    this.start(request, async (signal) => {
      for await (const event of this.client.task(prompt, { signal, tools, approve: this.tools.approve })) {
        if (event.type !== "tool") {
          report({ case: "task", value: { request, event: { body: bodyOf(event) } } });
        }
      }
      return "";
    });
  }

  record({ request, workspace, diff }: RecordDiff): undefined {
    const { kind = DiffKind.UNSPECIFIED, path = "", oldPath, hunks = "", executable } = diff ?? {};
    const applied = { kind: DiffKind[kind].toLowerCase() as Diff["kind"], path, oldPath, hunks, executable };
    this.start(request, () => this.client.recordDiff(workspace, applied).then(String));
  }

  pipe({ request, name }: OpenPipe): undefined {
    const onErrorOutput = (errorOutput: Uint8Array) =>
      report({ case: "pipe", value: { request, errorOutput } });
    this.start(request, async (signal) => {
      const opening = this.client.pipe(name, { signal, onErrorOutput });
      this.#pipes.set(request, opening);
      const pipe = await opening;
      for await (const output of pipe) {
        report({ case: "pipe", value: { request, output } });
      }
      return String(pipe.status);
    });
  }

  write({ request, input, end }: WritePipe): undefined {
    const written = this.#pipes.get(request)?.then(async (pipe) => {
      await pipe.write(input);
      if (end) pipe.end();
      return pipe;
    });
    if (!written) {
      throw new Error(`pipe ${request} was never opened`);
    }
    // The loop that reads the pipe meets the same failure, and reports it.
    written.catch(() => {});
    this.#pipes.set(request, written);
  }
}

function bodyOf(event: Exclude<TaskEvent, { type: "tool" }>) {
  switch (event.type) {
    case "text":
      return { case: "text", value: { text: event.text } } as const;
    case "plan":
      return { case: "plan", value: { revision: event.revision, steps: event.steps.slice() } } as const;
    case "validation":
      return { case: "validation", value: event } as const;
  }
}
