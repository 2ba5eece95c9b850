import { setTimeout as sleep } from "node:timers/promises";
import {
  type Client,
  type ConnectOptions,
  connect,
  type EditorDocument,
  TextBuffer,
  TowlineError,
} from "../../reference-impl/client/index.js";
import { type DiffLog, openRedisDiffLog } from "../../reference-impl/server/index.js";
import type { Job } from "./node.js";

export const CARRIERS = ["duplex", "sse", "poll"] as const;
const MAX_DOCUMENT_UNITS = 20_000;

/** What the users of a run have done and seen. */
export class Tally {
  tasks = 0;
  tokens = 0;
  completions = 0;
  diffs = 0;
  pipeBytes = 0;
  /** Exchanges that ended in an error, by code. */
  readonly failures: Record<string, number> = {};
  /** Anything lost, repeated, reordered or run twice. */
  readonly violations: string[] = [];

  failed(error: unknown): void {
    const code = error instanceof TowlineError ? error.code : String(error);
    this.failures[code] = (this.failures[code] ?? 0) + 1;
  }

  check(holds: boolean, violation: string): void {
    if (!holds && this.violations.length < 20) this.violations.push(violation);
  }
}

/** An honest editor that uses every exchange, and checks all that comes back. */
export class User {
  readonly name: string;
  readonly client: Client;
  completions = 0;
  readonly #tally: Tally;
  readonly #buffer: TextBuffer;
  readonly #document: EditorDocument;
  #steps = 0;
  #diffs = 0;

  private constructor(name: string, client: Client, tally: Tally) {
    this.name = name;
    this.client = client;
    this.#tally = tally;
    this.#buffer = new TextBuffer(`file:///${name}.txt`, `${name}\n`.repeat(100));
    this.#document = client.open(this.#buffer);
  }

  static async connect(url: string, name: string, tally: Tally, options: ConnectOptions = {}): Promise<User> {
    return new User(name, await connect(url, { token: name, ...options }), tally);
  }

  /** Runs a task, and checks each token as it comes. */
  async task(tokens: number, gapMs: number, started?: () => void): Promise<void> {
    const tally = this.#tally;
    const job: Job = { id: `${this.name}/${++this.#steps}`, tokens, gapMs, tool: true };
    let runs = 0;
    const run = (): string => (++runs === 1 ? job.id : "again");
    const tools = [{ name: "mark", description: "", inputSchema: {}, needsApproval: false, run }];
    let seen = 0;
    try {
      for await (const event of this.client.task(JSON.stringify(job), { tools })) {
        if (event.type !== "text") continue;
        if (seen === 0) started?.();
        tally.check(event.text === `${seen++} `, `${job.id} got "${event.text}" as token ${seen - 1}`);
      }
      tally.check(seen === tokens && runs === 1, `${job.id} ended with ${seen} tokens and ${runs} tool runs`);
      tally.tasks++;
    } catch (error) {
      tally.check(runs <= 1, `${job.id} ran its tool ${runs} times`);
      tally.failed(error);
    }
    tally.tokens += seen;
  }

  /** Types, and checks that the server's mirror is the buffer. */
  async complete(): Promise<void> {
    const buffer = this.#buffer;
    const { length } = buffer.getText();
    buffer.applyEdits([
      { start: length > MAX_DOCUMENT_UNITS ? 100 : length, end: length, text: `${++this.#steps};` },
    ]);
    const text = buffer.getText();
    try {
      const suggestion = await this.#document.complete(text.length);
      const expected = `${text.length}:${text.slice(-16)}`;
      this.#tally.check(suggestion?.text === expected, `${this.name} got the completion ${suggestion?.text}`);
      this.#tally.completions++;
      this.completions++;
    } catch (error) {
      this.#tally.failed(error);
    }
  }

  async pipe(length: number): Promise<void> {
    const sent = Buffer.alloc(length, `${this.name} ${++this.#steps},`);
    try {
      const pipe = await this.client.pipe("echo");
      pipe.write(sent).then(pipe.end, () => {});
      const parts: Uint8Array[] = [];
      for await (const part of pipe) parts.push(part);
      this.#tally.check(sent.equals(Buffer.concat(parts)), `${this.name}'s pipe gave back other bytes`);
      this.#tally.pipeBytes += length;
    } catch (error) {
      this.#tally.failed(error);
    }
  }

  /** Records the next diff, whose version has to be its number. */
  async diff(): Promise<void> {
    const number = ++this.#diffs;
    try {
      const diff = {
        kind: "create",
        path: `${number}.txt`,
        hunks: `@@ -0,0 +1 @@\n+${this.name}\n`,
      } as const;
      const version = await this.client.recordDiff("load", diff);
      this.#tally.check(version === number, `${this.name}'s diff ${number} became version ${version}`);
      this.#tally.diffs++;
    } catch (error) {
      this.#tally.failed(error);
    }
  }

  /** Keeps every exchange going side by side, until `signal` is aborted and what is open has finished. */
  async work(signal: AbortSignal, pauseMs = 50): Promise<void> {
    const repeat = async (step: () => Promise<unknown>, ms: number): Promise<void> => {
      while (!signal.aborted) await Promise.all([step(), sleep(ms)]);
    };
    await Promise.all([
      repeat(() => this.task(40, pauseMs / 2), pauseMs),
      repeat(() => this.complete(), 4 * pauseMs),
      repeat(() => Promise.all([this.diff(), this.diff()]), 4 * pauseMs),
      repeat(() => this.pipe(50_000), 20 * pauseMs),
    ]);
  }

  /** Checks that the log holds each of its diffs once, in order. */
  async audit(log: DiffLog): Promise<void> {
    let count = 0;
    for await (const { path } of log.read({ principal: this.name, workspace: "load" }))
      this.#tally.check(path === `${++count}.txt`, `${this.name}'s log has ${path} as version ${count}`);
    this.#tally.check(count === this.#diffs, `${this.name}'s log has ${count} of ${this.#diffs} diffs`);
  }
}

/** Closes the users' clients, and checks their diffs in the shared log. */
export async function finish(users: readonly User[], redis: string): Promise<void> {
  await Promise.all(users.map(({ client }) => client.close()));
  const log = await openRedisDiffLog(redis, { readOnly: true });
  try {
    for (const user of users) await user.audit(log);
  } finally {
    await log.close();
  }
}
