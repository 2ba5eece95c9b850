import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { create, fromJsonString, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import {
  CommandSchema,
  type Done,
  type Hello,
  type Report,
  ReportSchema,
} from "../../gen/towline/conformance/v1/adapter_pb.js";
import { afterPatience } from "../patience.js";
import { escaped } from "../reports/text.js";
import { conceal, redact } from "../secrets.js";
import type { Transcript } from "../transcript.js";
import { HarnessError, messageOf, quote } from "../watch.js";

export type Verb = NonNullable<MessageInitShape<typeof CommandSchema>["verb"]>;
export type AdapterEvent = Report["event"];

export interface AdapterCommand {
  readonly command: readonly string[];
  /** Whether the lines travel on a loopback socket, which leaves the adapter free to print anything. */
  readonly socket?: boolean;
}

export interface Listener {
  report(event: AdapterEvent): void;
  fail(error: HarnessError): void;
}

const MAX_LINE_LENGTH = 1 << 20;
/** No command gives rise to more than a few hundred reports. */
const MAX_LINES_PER_COMMAND = 10_000;
const STDERR_TAIL_LENGTH = 400;
/** More is kept than is shown, so that a credential is still whole when it is removed. */
const STDERR_KEPT_LENGTH = 1 << 15;
const EXIT_GRACE_MS = 500;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** The adapter's child process. Once it has misbehaved, every call rejects with the same `failure`. */
export class Adapter {
  /** Hears every report but `hello` and `done`. */
  listener: Listener | undefined;
  /** Records every command and report. */
  transcript: Transcript | undefined;
  failure: HarnessError | undefined;
  /** How long a command may go unanswered before it counts as a hang. */
  patienceMs: number;
  readonly #input: Writable;
  readonly #output: Readable;
  readonly #server: Server | undefined;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  #hello: Hello | undefined;
  #done: Done | undefined;
  #wake = () => {};
  #commands = 0;
  #lines = 0;
  #partial = "";
  #stderr = "";

  static async start({ command, socket }: AdapterCommand, patienceMs: number): Promise<Adapter> {
    const server = socket ? createServer({ noDelay: true }).listen(0, "127.0.0.1") : undefined;
    if (server) {
      await once(server, "listening");
    }
    return new Adapter(command, patienceMs, server);
  }

  private constructor(command: readonly string[], patienceMs: number, server: Server | undefined) {
    const [program = "", ...args] = command;
    this.patienceMs = patienceMs;
    this.#server = server;
    const port = (server?.address() as AddressInfo | undefined)?.port;
    const env = { ...process.env, TOWLINE_ADAPTER_PORT: port?.toString() };
    // A process group of its own lets one signal end whatever the adapter has started.
    this.#child = spawn(program, args, { env, detached: process.platform !== "win32" });
    const { stdin, stdout, stderr } = this.#child;
    [this.#input, this.#output] = server ? firstConnection(server) : [stdin, stdout];
    this.#output.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    for (const log of server ? [stdout, stderr] : [stderr]) {
      log.setEncoding("utf8").on("data", (text: string) => {
        this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT_LENGTH);
      });
    }
    // A broken pipe is reported as the exit or the silence that follows it.
    stdin.on("error", () => {});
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
    const complaint = this.#server ? "sent no hello to the port in TOWLINE_ADAPTER_PORT" : "printed no hello";
    return this.#await(complaint, () => this.#hello);
  }

  /** Sends a command and gives its answer, which may hold an error. */
  attempt(verb: Verb, patienceMs = this.patienceMs): Promise<Done> {
    const id = ++this.#commands;
    this.#done = undefined;
    this.#lines = 0;
    if (verb.case === "connect" || verb.case === "serve") {
      conceal(verb.value.token ?? "");
    }
    const line = oneLine(toJsonString(CommandSchema, create(CommandSchema, { id, verb })));
    if (verb.case !== "sync") {
      this.transcript?.note("command", line);
    }
    this.#input.write(`${line}\n`);
    return this.#await(`did not answer the command "${verb.case}"`, () => this.#done, patienceMs);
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
    this.#input.end();
    this.#server?.close();
    const timer = setTimeout(this.#kill, this.failure ? 0 : EXIT_GRACE_MS);
    await this.#exited;
    clearTimeout(timer);
    const { stdin, stdout, stderr } = this.#child;
    for (const stream of [this.#output, stdin, stdout, stderr]) {
      stream.destroy();
    }
    this.#forgetProcess();
  }

  async #await<T>(complaint: string, probe: () => T | undefined, patienceMs = this.patienceMs): Promise<T> {
    const hang = `hangs: it ${complaint} in ${patienceMs / 1000} s`;
    const callOff = afterPatience(patienceMs, () => this.#fail(hang));
    if (!this.failure && !probe()) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    callOff();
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
      event = fromJsonString(ReportSchema, line).event;
    } catch (error) {
      const reason = line.startsWith("{") ? ` (${redact(messageOf(error)).slice(0, 120)})` : "";
      const hint = this.#server ? "" : ". If it cannot keep its stdout clean, use --socket";
      this.#fail(`printed a line that is not a report: ${startOf(line)}${reason}${hint}`);
      return;
    }
    if (event.case !== "done" || event.value.error || event.value.text) {
      this.transcript?.note("report", line.trim());
    }
    if (event.case === "hello" && !this.#hello) {
      this.#hello = event.value;
      this.#wake();
    } else if (event.case === "hello" || !this.#hello) {
      this.#fail(`has to print one hello, first, but printed ${startOf(line)}`);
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
    const tail = redact(this.#stderr).slice(-STDERR_TAIL_LENGTH).trim();
    const log = this.#server ? "output" : "stderr";
    this.failure = new HarnessError(`The adapter ${cause}${tail ? `. Its ${log} ends: ${tail}` : ""}`);
    this.#output.destroy();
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

function startOf(line: string): string {
  return quote(redact(line).slice(0, 80));
}

/** The two directions of the one connection that a server takes. They can be used before it has come. */
function firstConnection(server: Server): [Writable, Readable] {
  const [input, output] = [new PassThrough(), new PassThrough()];
  server.maxConnections = 1;
  server.once("connection", (socket) => {
    server.close();
    input.pipe(socket.on("error", () => {})).pipe(output, { end: false });
    output.on("close", () => socket.destroy());
  });
  return [input, output];
}

/** Escapes the characters at which some line readers split, as those of newer Node versions do. */
function oneLine(json: string): string {
  return json.replace(/[\u0085\u2028\u2029]/g, escaped);
}
