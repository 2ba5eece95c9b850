import { stripVTControlCharacters } from "node:util";
import { quote } from "../watch.js";
import type { CheckResult } from "./report.js";

/** A failure that is known, and so does not fail the run. */
export interface BaselineEntry {
  readonly check: string;
  /** If absent, any. */
  readonly network?: string;
  readonly rule?: string;
  readonly line: number;
}

/** The names that a baseline may use. */
export interface Vocabulary {
  readonly checks: readonly string[];
  readonly networks: readonly string[];
  readonly rules: readonly string[];
}

/** What may stand between words, so that a list, a row of a sheet or a line of a report can be pasted in. */
const SEPARATORS = /[\s,;:"'`“”‘’]+/;

/** Reads lines of the form `CHECK [on NETWORK] [RULE] [# comment]`. Throws on a word that names nothing. */
export function parseBaseline(text: string, names: Vocabulary): BaselineEntry[] {
  const lines = stripVTControlCharacters(text).split(/\r\n?|\n/);
  return lines.flatMap((whole, index) => {
    const line = index + 1;
    const content = whole.replace(/#.*/s, "").replace(/^\s*(?:[-*]\s+)?(?:(?:known|fail|warning)\s+)*/i, "");
    const [first, ...rest] = content.split(SEPARATORS).filter((word) => word !== "" && !/^on$/i.test(word));
    if (first === undefined) {
      return [];
    }
    const check = find(names.checks, first);
    if (!check) {
      const form = "A line is CHECK [on NETWORK] [RULE], and --list shows the checks";
      throw new Error(`line ${line}: ${quote(first)} is not a check of this role. ${form}`);
    }
    const [networks, rules] = [names.networks, names.rules].map((all) =>
      rest.flatMap((word) => find(all, word) ?? []),
    );
    const stray = rest.find((word) => !find(names.networks, word) && !find(names.rules, word));
    if (stray !== undefined) {
      const hint = "Give each check a line of its own, and start a comment with #";
      throw new Error(`line ${line}: ${quote(stray)} is neither a network nor a rule. ${hint}`);
    }
    if (rest.length > 2 || networks?.[1] || rules?.[1]) {
      throw new Error(`line ${line} names more than one network or rule. Give each a line of its own`);
    }
    return { check, network: networks?.[0], rule: rules?.[0], line };
  });
}

function find(names: readonly string[], word: string): string | undefined {
  return names.find((name) => name.toLowerCase() === word.toLowerCase());
}

type Result = Pick<CheckResult, "id" | "network" | "status" | "failure">;

function covers({ check, network }: BaselineEntry, result: Result): boolean {
  return check === result.id && (network ?? result.network) === result.network;
}

/** Whether the result is the failure that the entry expects. */
export function expects(entry: BaselineEntry, result: Result): boolean {
  const rule = result.failure?.rule;
  return covers(entry, result) && rule !== undefined && (entry.rule ?? rule) === rule;
}

/** The entries whose check passed and never failed as they say. One that the run left out is not stale. */
export function staleEntries(
  baseline: readonly BaselineEntry[],
  results: readonly Result[],
): BaselineEntry[] {
  return baseline.filter((entry) => {
    const covered = results.filter((result) => covers(entry, result));
    return covered.some(({ status }) => status === "pass") && !covered.some((one) => expects(entry, one));
  });
}
