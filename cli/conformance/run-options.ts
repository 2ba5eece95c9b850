import { randomInt } from "node:crypto";
import { fileURLToPath } from "node:url";
import { defaultNetworks, findNetwork, networks } from "../../conformance/networks/catalog.js";
import type { Role } from "../../conformance/peer/wire.js";
import { parseBaseline } from "../../conformance/reports/baseline.js";
import { listChecks } from "../../conformance/reports/list.js";
import { loadRules } from "../../conformance/reports/rules.js";
import { CHECKS, type Target } from "../../conformance/rigs.js";
import type { RunOptions } from "../../conformance/runner.js";
import { parseSaved, type Saved } from "../../conformance/schedules/saved.js";
import { environmentToken } from "../options.js";
import { readInput } from "./files.js";

export interface Flags {
  readonly reference?: boolean;
  readonly url?: string;
  readonly network?: readonly string[];
  readonly only?: readonly string[];
  readonly seed?: number;
  readonly effort?: number;
  readonly timeout?: number;
  readonly replay?: string;
  readonly schedules?: string;
  readonly budget?: number;
  readonly baseline?: string;
  readonly socket?: boolean;
  readonly list?: boolean;
  /** `true` stands for stdout. */
  readonly json?: string | true;
  readonly junit?: string;
  readonly html?: string;
}

export type Refuse = (message: string) => never;

export function runOptions(role: Role, adapter: readonly string[], flags: Flags, refuse: Refuse): RunOptions {
  const saved = flags.replay === undefined ? undefined : readSaved(flags.replay, role, flags, refuse);
  const names = flags.network ?? (saved && [saved.network]);
  const only = saved ? [saved.check] : flags.only;
  const ids = listChecks(role).map(({ id }) => id);
  for (const id of only?.filter((one) => !ids.includes(one)) ?? []) {
    refuse(`there is no ${role} check "${id}". The checks are: ${ids.join(", ")}`);
  }
  const find = (name: string) =>
    findNetwork(name) ??
    refuse(`there is no network "${name}". The networks are: ${networks.map((one) => one.name).join(", ")}`);
  const parse = (text: string) =>
    parseBaseline(text, {
      checks: ids,
      networks: networks.map(({ name }) => name),
      rules: [...loadRules().keys()],
    });
  return {
    role,
    target: targetOf(role, adapter, flags, refuse),
    networks: names ? [...new Set(names)].map(find) : defaultNetworks,
    only,
    seed: flags.seed ?? saved?.seed ?? randomInt(2 ** 31),
    effort: flags.effort,
    replay: saved?.schedule,
    patienceMs: flags.timeout && flags.timeout * 1000,
    budgetMs: flags.budget && flags.budget * 1000,
    baseline: flags.baseline === undefined ? undefined : readInput(flags.baseline, parse, refuse),
  };
}

function targetOf(
  role: Role,
  adapter: readonly string[],
  { reference, url, socket }: Flags,
  refuse: Refuse,
): Target {
  if ([reference, url !== undefined, adapter.length > 0].filter(Boolean).length !== 1) {
    refuse("give exactly one of --reference, --url URL and -- COMMAND");
  }
  if (url === undefined) {
    const script = fileURLToPath(new URL(`../../conformance/subjects/reference-${role}.js`, import.meta.url));
    return { command: reference ? [process.execPath, script] : adapter, socket };
  }
  if (role === "client") {
    refuse("--url tests a server. A client needs an adapter: -- COMMAND");
  }
  if (!/^https?:\/\/[^@?#]+$/.test(url) || !URL.canParse(url)) {
    refuse("--url takes a base URL that starts with http:// or https://, with no password or query");
  }
  return { url, token: environmentToken() ?? refuse("--url needs the server's token in TOWLINE_TOKEN") };
}

function readSaved(path: string, role: Role, flags: Flags, refuse: Refuse): Saved {
  const saved = readInput(path, parseSaved, refuse);
  if (saved.role !== role || flags.only) {
    refuse(
      flags.only ? "--replay names its own check, so leave out --only" : `${path} is for a ${saved.role}`,
    );
  }
  if (CHECKS[role].some(({ id, generated }) => id === saved.check && !generated)) {
    refuse(`${path} names the check ${saved.check}, which plays no schedules`);
  }
  return saved;
}
