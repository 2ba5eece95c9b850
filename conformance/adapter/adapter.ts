import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { create, fromJsonString, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import {
  CommandSchema,
  type Done,
  type Hello,
  type Report,
  ReportSchema,
} from "../../gen/towline/conformance/v1/adapter_pb.js";
import { HarnessError, messageOf, quote } from "../watch.js";

export type Verb = NonNullable<MessageInitShape<typeof CommandSchema>["verb"]>;
export type AdapterEvent = Report["event"];

export interface Listener {
  report(event: AdapterEvent): void;
  fail(error: HarnessError): void;
}

const MAX_LINE_LENGTH = 1 << 20;
/** No command gives rise to more than a few hundred reports. */
const MAX_LINES_PER_COMMAND = 10_000;
const STDERR_TAIL_LENGTH = 400;
const EXIT_GRACE_MS = 500;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** The adapter's child process. Once it has misbehaved, every call rejects with the same `failure`. */
export class Adapter {
  /** Hears every report but `hello` and `done`. */
  listener: Listener | undefined;
  failure: HarnessError | undefined;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #patienceMs: number;
  #hello: Hello | undefined;
  #done: Done | undefined;
  #wake = () => {};
  #commands = 0;
  #lines = 0;
  #partial = "";
  #stderr = "";

  constructor(command: readonly string[], patienceMs: number) {
    const [program = "", ...args] = command;
    this.#patienceMs = patienceMs;
    // A process group of its own lets one signal end whatever the adapter has started.
    this.#child = spawn(program, args, { detached: process.platform !== "win32" });
    this.#child.stdout.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    this.#child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL_LENGTH);
    });
    // A broken pipe is reported as the exit or the silence that follows it.
    this.#child.stdin.on("error", () => {});
    this.#exited = new Promise((resolve) => {
      this.#child.on("error", (error) => {
        this.#fail(`could not be started: ${error.message}`);
        resolve();
      });
      this.#child.on("exit", () => {
        this.#kill();
        resolve();
      });
    });
    this.#child.on("close", (status, signal) =>
      this.#fail(signal ? `was ended by ${signal}` : `exited with status ${status}`),
    );
    process.on("exit", this.#kill);
    for (const signal of SIGNALS) {
      process.on(signal, this.#interrupt);
    }
  }

  hello(): Promise<Hello> {
    return this.#await("printed no hello", () => this.#hello);
  }

  /** Sends a command and gives its answer, which may hold an error. */
  attempt(verb: Verb): Promise<Done> {
    const id = ++this.#commands;
    this.#done = undefined;
    this.#lines = 0;
    this.#child.stdin.write(`${toJsonString(CommandSchema, create(CommandSchema, { id, verb }))}\n`);
    return this.#await(`did not answer the command "${verb.case}"`, () => this.#done);
  }

  /** Sends a command that has to succeed. */
  async ask(verb: Verb): Promise<Done> {
    const done = await this.attempt(verb);
    if (done.error) {
      throw new HarnessError(`The adapter refused the command "${verb.case}": ${quote(done.error)}`);
    }
    return done;
  }

  async close(): Promise<void> {
    this.listener = undefined;
    this.#child.stdin.end();
    const timer = setTimeout(this.#kill, this.failure ? 0 : EXIT_GRACE_MS);
    await this.#exited;
    clearTimeout(timer);
    this.#child.stdout.destroy();
    this.#child.stderr.destroy();
    this.#forgetProcess();
  }

  async #await<T>(complaint: string, probe: () => T | undefined): Promise<T> {
    const hang = `hangs: it ${complaint} in ${this.#patienceMs / 1000} s`;
    const timer = setTimeout(() => this.#fail(hang), this.#patienceMs);
    if (!this.failure && !probe()) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    clearTimeout(timer);
    const value = probe();
    if (this.failure || !value) {
      throw this.failure;
    }
    return value;
  }

  #read(text: string): void {
    const lines = (this.#partial + text).split("\n");
    this.#partial = lines.pop() ?? "";
    for (const line of lines) {
      if (++this.#lines > MAX_LINES_PER_COMMAND) {
        this.#fail(`floods its output: over ${MAX_LINES_PER_COMMAND} lines for one command`);
      }
      if (!this.failure && line.trim() !== "") {
        this.#take(line);
      }
    }
    if (this.#partial.length > MAX_LINE_LENGTH) {
      this.#fail(`floods its output: a line of over ${MAX_LINE_LENGTH} characters`);
    }
  }

  #take(line: string): void {
    let event: AdapterEvent;
    try {
      event = fromJsonString(ReportSchema, line, { ignoreUnknownFields: true }).event;
    } catch (error) {
      const reason = line.startsWith("{") ? ` (${messageOf(error).slice(0, 120)})` : "";
      this.#fail(`printed a line that is not a report: ${quote(line.slice(0, 80))}${reason}`);
      return;
    }
    if (event.case === "hello" && !this.#hello) {
      this.#hello = event.value;
      this.#wake();
    } else if (event.case === "hello" || !this.#hello) {
      this.#fail(`has to print one hello, first, but printed ${quote(line.slice(0, 80))}`);
    } else if (event.case !== "done") {
      this.listener?.report(event);
    } else if (event.value.id !== this.#commands || this.#commands === 0 || this.#done) {
      this.#fail(`answered command ${event.value.id}, which was not waiting for an answer`);
    } else {
      this.#done = event.value;
      this.#wake();
    }
  }

  #fail(cause: string): void {
    if (this.failure) {
      return;
    }
    const tail = this.#stderr.trim();
    this.failure = new HarnessError(`The adapter ${cause}${tail ? `. Its stderr ends: ${tail}` : ""}`);
    this.#child.stdout.destroy();
    this.listener?.fail(this.failure);
    this.#wake();
  }

  readonly #kill = (): void => {
    const { pid } = this.#child;
    try {
      if (pid !== undefined) {
        process.kill(process.platform === "win32" ? pid : -pid, "SIGKILL");
      }
    } catch {
      // The group has no member left.
    }
  };

  /** The terminal's signal does not reach another process group, so pass it on before dying of it. */
  readonly #interrupt = (signal: NodeJS.Signals): void => {
    this.#kill();
    this.#forgetProcess();
    process.kill(process.pid, signal);
  };

  #forgetProcess(): void {
    process.off("exit", this.#kill);
    for (const signal of SIGNALS) {
      process.off(signal, this.#interrupt);
    }
  }
}
