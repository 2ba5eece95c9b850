import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Role } from "../../gen/towline/conformance/v1/adapter_pb.js";
import {
  type DiffLog,
  openSqliteDiffLog,
  type Principal,
  type Server,
  type ServerOptions,
} from "../../reference-impl/server/index.js";
import type { CarrierName } from "../networks/network.js";
import { CARRIERS } from "../peer/wire.js";
import { complete, type Producer, pipes, release, task } from "./server-scripts.js";
import { runAdapter } from "./stdio.js";

export type ScriptedOptions = ServerOptions & {
  readonly complete: Producer;
  readonly task: typeof task;
  readonly pipes: typeof pipes;
  readonly diffs: DiffLog;
};

export interface ServerAdapterOptions {
  readonly name: string;
  readonly carriers: readonly CarrierName[];
  createServer(options: ScriptedOptions): Pick<Server, "listen">;
  /** Makes a server that can be stopped. Without it, the adapter does not declare "spare". */
  createSpare?(options: ScriptedOptions): Pick<Server, "listen" | "drain" | "close">;
}

const EXCHANGES = ["document", "completion", "task", "tool", "diffs", "pipe", "surrogates", "tokens"];
const GRACE_MS = 120_000;

let folder: string | undefined;

/** A connection of its own to the one store, made at the first diff. It is never closed, as after a crash. */
function openDiffs(): DiffLog {
  let opened: Promise<DiffLog> | undefined;
  const log = (): Promise<DiffLog> => {
    if (!folder) {
      const made = mkdtempSync(join(tmpdir(), "towline-diffs-"));
      process.on("exit", () => rmSync(made, { recursive: true, force: true }));
      folder = made;
    }
    opened ??= openSqliteDiffLog(folder);
    return opened;
  };
  return {
    append: async (key, diffs) => (await log()).append(key, diffs),
    async *read(key, after) {
      yield* (await log()).read(key, after);
    },
    keys: async () => (await log()).keys(),
    close: async () => (await opened)?.close(),
  };
}

/** Runs the adapter of a server that has the reference's API. */
export function runServerAdapter({
  name,
  carriers,
  createServer,
  createSpare,
}: ServerAdapterOptions): Promise<void> {
  const principals = new Map<string | undefined, Principal>();
  let spare: Pick<Server, "listen" | "drain" | "close"> | undefined;
  const scripted = (): ScriptedOptions => ({
    authenticate: ({ token }) => principals.get(token),
    complete,
    task,
    pipes,
    diffs: openDiffs(),
    // Scripts fail on purpose, so what they throw is not worth a log.
    onError: () => {},
  });
  const hello = {
    name,
    role: Role.SERVER,
    carriers: carriers.map((one) => CARRIERS[one]),
    exchanges: createSpare ? [...EXCHANGES, "spare"] : EXCHANGES,
  };
  return runAdapter(hello, async (verb) => {
    switch (verb.case) {
      case "sync":
        return;
      case "serve":
        principals.set(verb.value.token, { id: "owner" });
        return createServer(scripted()).listen();
      case "release":
        release(verb.value.run, verb.value.gates);
        return;
      case "admit": {
        const { token, principal: id, lifetimeMs } = verb.value;
        principals.set(token, lifetimeMs ? { id, expiresAt: new Date(Date.now() + lifetimeMs) } : { id });
        return;
      }
      case "startSpare":
        spare = createSpare?.({ ...scripted(), concurrency: 1 });
        return spare?.listen();
      case "stopSpare":
        void (verb.value.drain ? spare?.drain({ graceMs: GRACE_MS }) : spare?.close());
        return;
      default:
        throw new Error(`a server has no verb ${verb.case}`);
    }
  });
}
