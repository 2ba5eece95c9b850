import { realpathSync, statSync } from "node:fs";
import type { Diff } from "../exchanges/diffs/diff.js";
import { guarded } from "../exchanges/faults.js";
import { Readings } from "./readings.js";

/** The end of each busy root's queue. Sets of tools on one root share it. */
const queues = new Map<string, Promise<unknown>>();

/** The real path of a workspace. Throws if it is not a directory. */
export function workspaceRoot(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`the workspace ${path} is not a directory`);
  return realpathSync.native(path);
}

/** What the tools of one workspace share. */
export class Workspace {
  readonly root: string;
  readonly #onDiff: ((diff: Diff) => unknown) | undefined;
  readonly #readings = new WeakMap<object, Readings>();

  constructor(root: string, onDiff: ((diff: Diff) => unknown) | undefined) {
    this.root = workspaceRoot(root);
    this.#onDiff = onDiff;
  }

  readings(task: object): Readings {
    const readings = this.#readings.get(task) ?? new Readings();
    this.#readings.set(task, readings);
    return readings;
  }

  /** Runs file operations one at a time, in the order of the calls. One queue for all files also orders the diffs. */
  inTurn<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const result = (queues.get(this.root) ?? Promise.resolve()).then(() => {
      signal?.throwIfAborted();
      return work();
    });
    const leave = (): void => {
      if (queues.get(this.root) === end) queues.delete(this.root);
    };
    const end = result.then(leave, leave);
    queues.set(this.root, end);
    return result;
  }

  /** Reports a change that has been made. A listener's fault must not make the agent think that it was not. */
  applied(diff: Diff): void {
    guarded(() => this.#onDiff?.(diff), console.error);
  }
}
