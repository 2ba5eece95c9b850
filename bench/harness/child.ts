import { type ChildProcess, fork } from "node:child_process";

/** No single step of any workload takes nearly this long. */
export const STEP_LIMIT_MS = 120_000;
const EXIT_LIMIT_MS = 10_000;

export interface Call {
  readonly id: number;
  readonly name: string;
  readonly args: unknown[];
}

export interface Outcome {
  readonly id: number;
  readonly value?: unknown;
  readonly error?: string;
}

/** An object in another process. */
export type Remote<Role> = {
  [Name in keyof Role]: Role[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** A Node process that runs one role: a function that `module` exports, and that returns an object of methods. */
export class Child {
  readonly #process: ChildProcess;
  readonly #exited: Promise<void>;
  readonly #waiting = new Map<number, (outcome: Omit<Outcome, "id">) => void>();
  #calls = 0;

  constructor(module: string, execArgv: string[], env: NodeJS.ProcessEnv) {
    this.#process = fork(new URL("./child-main.js", import.meta.url), [module], {
      execArgv,
      env,
      serialization: "advanced",
      stdio: ["ignore", 2, 2, "ipc"],
    });
    this.#process.on("message", (outcome: Outcome) => this.#waiting.get(outcome.id)?.(outcome));
    this.#exited = new Promise((resolve) =>
      this.#process.on("exit", (status, signal) => {
        for (const settle of this.#waiting.values())
          settle({ error: `the process ended with ${status ?? signal}` });
        resolve();
      }),
    );
  }

  async start<Args extends unknown[], Role>(role: (...args: Args) => Promise<Role>, args: Args) {
    await this.#call(role.name, args);
    const method =
      (name: string) =>
      (...values: unknown[]) =>
        this.#call(name, values);
    // With a `then`, it would be taken for a promise.
    return new Proxy(
      {},
      { get: (_, name: string) => (name === "then" ? undefined : method(name)) },
    ) as Remote<Role>;
  }

  async stop(): Promise<void> {
    if (this.#process.connected) this.#process.disconnect();
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), EXIT_LIMIT_MS);
    await this.#exited;
    clearTimeout(timer);
  }

  #call(name: string, args: unknown[]): Promise<unknown> {
    const id = this.#calls++;
    return new Promise((resolve, reject) => {
      const settle = ({ value, error }: Omit<Outcome, "id">): void => {
        clearTimeout(timer);
        this.#waiting.delete(id);
        if (error === undefined) resolve(value);
        else reject(new Error(error));
      };
      const timer = setTimeout(settle, STEP_LIMIT_MS, {
        error: `${name} gave no answer in ${STEP_LIMIT_MS} ms`,
      });
      this.#waiting.set(id, settle);
      this.#process.send(
        { id, name, args } satisfies Call,
        (error) => error && settle({ error: error.message }),
      );
    });
  }
}
