import { join } from "node:path";
import { isTowline } from "../peers/catalog.js";
import type { Tls } from "../peers/peer.js";
import { Child, type Remote } from "./child.js";

export interface Settings {
  /** Tiny sizes and one round: it shows that everything runs, and its figures mean nothing. */
  readonly quick: boolean;
  /** Every process trusts the root in `caFile`. */
  readonly tls?:
    | (Tls & { readonly caFile: string; readonly certFile: string; readonly keyFile: string })
    | undefined;
  readonly profileDirectory?: string | undefined;
  /** Removed after the run. */
  readonly scratch: string;
}

/** Owns the processes and listeners of one contender in one workload. */
export class Stage {
  readonly #cleanups: (() => unknown)[] = [];
  readonly #shared = new Map<unknown, Promise<unknown>>();

  /** `whole` is the stage of the workload as a whole, which outlasts those of its contenders. */
  constructor(
    readonly settings: Settings,
    readonly workload: string,
    readonly contender: string,
    readonly whole?: Stage,
  ) {}

  /** Traffic stays on loopback, whatever proxy the shell names. */
  get env(): NodeJS.ProcessEnv {
    const kept = Object.entries(process.env).filter(([name]) => !/_proxy$/i.test(name));
    const roots = this.settings.tls?.caFile;
    return {
      ...Object.fromEntries(kept),
      NODE_EXTRA_CA_CERTS: roots,
      GRPC_DEFAULT_SSL_ROOTS_FILE_PATH: roots,
    };
  }

  size<Size>(usual: Size, quick: Size): Size {
    return this.settings.quick ? quick : usual;
  }

  /** Node's flags for this contender's process in `role`. */
  nodeFlags(role: string): string[] {
    const { profileDirectory } = this.settings;
    if (!profileDirectory || !isTowline(this.contender)) return [];
    const name = `${this.contender}-${role}`.replace(/[^\w.]+/g, "-");
    return ["--cpu-prof", `--cpu-prof-dir=${join(profileDirectory, this.workload, name)}`];
  }

  /** Runs `role`, which `module` has to export, in a process of its own. */
  spawn<Args extends unknown[], Role>(
    module: string,
    role: (...args: Args) => Promise<Role>,
    args: NoInfer<Args>,
    flags: string[] = [],
  ): Promise<Remote<Role>> {
    const child = new Child(module, [...flags, ...this.nodeFlags(role.name)], this.env);
    this.defer(() => child.stop());
    return child.start(role, args);
  }

  /** Calls `make` once for all the contenders of the workload. */
  share<Shared>(make: (stage: Stage) => Promise<Shared>): Promise<Shared> {
    if (this.whole) return this.whole.share(make);
    if (!this.#shared.has(make)) this.#shared.set(make, make(this));
    return this.#shared.get(make) as Promise<Shared>;
  }

  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** Releases what it holds, newest first. It can be used again afterwards. */
  async clear(): Promise<void> {
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
  }
}
