import { basename } from "node:path";
import type { CheckResult, Report } from "../../conformance/reports/report.js";
import { saveSchedule } from "../../conformance/schedules/saved.js";
import { redact } from "../../conformance/secrets.js";
import type { Flags } from "./run-options.js";

/** Saves a failure's schedule, and adds the command that shows the failure again. */
export function withReplay(
  check: CheckResult,
  { role, seed }: Report,
  adapter: readonly string[],
  flags: Flags,
) {
  const { failure, id, network } = check;
  if (!failure) {
    return check;
  }
  const { schedule } = failure;
  const script = process.argv[1] ?? "towline";
  const words = [
    ...(basename(script) === "towline" ? [script] : ["node", script]),
    ...["conformance", role],
    ...(schedule
      ? ["--replay", saveSchedule({ role, check: id, network, seed, schedule }, flags.schedules)]
      : ["--only", id, "--network", network, "--seed", `${seed}`]),
    ...(flags.socket ? ["--socket"] : []),
    ...(flags.effort && !schedule ? ["--effort", `${flags.effort}`] : []),
    ...(flags.timeout ? ["--timeout", `${flags.timeout}`] : []),
    ...(flags.reference
      ? ["--reference"]
      : flags.url
        ? ["--url", flags.url]
        : ["--", ...adapter.map(redact)]),
  ];
  return { ...check, failure: { ...failure, replay: words.map(shellWord).join(" ") } };
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
