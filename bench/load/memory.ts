import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";

export interface Memory {
  readonly rssMib: number;
  readonly peakRssMib: number;
  /** The heap and the buffers that are still in use after a collection. */
  readonly liveMib: number;
}

const mib = (bytes: number): number => Math.round((bytes / 2 ** 20) * 10) / 10;

/** In a child: says that it is ready, answers each question with its memory, and ends with its parent. */
export function reportMemory(greeting: string, beforeEach?: () => Promise<void>): void {
  process.on("disconnect", () => process.exit());
  process.on("message", async () => {
    await beforeEach?.();
    const { rss } = process.memoryUsage();
    // Buffers are freed after the collection that finds them dead.
    globalThis.gc?.();
    globalThis.gc?.();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    const peakRssMib = mib(process.resourceUsage().maxRSS * 1024);
    process.send?.({ rssMib: mib(rss), peakRssMib, liveMib: mib(heapUsed + arrayBuffers) } satisfies Memory);
  });
  process.send?.(greeting);
}

/** A child that calls `reportMemory`. */
export class Measured {
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown[]>;

  constructor(module: string, options: { readonly heapMib?: number | undefined }) {
    const cap = options.heapMib ? [`--max-old-space-size=${options.heapMib}`] : [];
    const execArgv = ["--expose-gc", ...cap];
    this.#child = fork(new URL(module, import.meta.url), [JSON.stringify(options)], { execArgv });
    this.#exited = once(this.#child, "exit");
    // A child that hangs would never notice that we have gone.
    const kill = (): void => void this.#child.kill("SIGKILL");
    process.setMaxListeners(0).on("exit", kill);
  }

  /** Its next message. Rejects if it dies first. */
  async next<T>(): Promise<T> {
    const died = this.#exited.then(([status, signal]) => {
      throw new Error(`a process under test ended with ${signal ?? `status ${status}`}`);
    });
    return (await Promise.race([once(this.#child, "message"), died]))[0] as T;
  }

  memory(): Promise<Memory> {
    this.#child.send("memory", () => {});
    return this.next();
  }

  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    this.#child.kill(signal);
    await this.#exited;
  }
}
