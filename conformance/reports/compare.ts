import { z } from "zod";
import { STATUSES } from "./report.js";
import { asText, columns } from "./text.js";

const SavedReport = z.object({
  verdict: z.enum(["pass", "fail"]),
  role: z.enum(["client", "server"]),
  error: z.string().optional(),
  checks: z.array(
    z.object({
      id: z.string(),
      network: z.string(),
      status: z.enum(STATUSES),
      failure: z.object({ rule: z.string() }).optional(),
    }),
  ),
});

/** The part of a JSON report that a comparison reads. */
export type SavedReport = z.infer<typeof SavedReport>;
type Result = SavedReport["checks"][number];

const KINDS = ["broken", "fixed", "no longer judged", "changed"] as const;

export interface Change {
  readonly kind: (typeof KINDS)[number];
  readonly id: string;
  readonly network: string;
  readonly before: string;
  readonly after: string;
}

export function parseReport(text: string): SavedReport {
  const { data, error } = SavedReport.safeParse(JSON.parse(text));
  if (!data) {
    throw new Error(
      `it is not a report from --json (see ${error.issues[0]?.path.join(".") || "its top level"})`,
    );
  }
  return data;
}

/** Each check whose status or broken rule differs, worst first. */
export function compareReports(before: SavedReport, after: SavedReport): Change[] {
  const keyOf = ({ id, network }: Result) => JSON.stringify([id, network]);
  const index = ({ checks }: SavedReport) => new Map(checks.map((result) => [keyOf(result), result]));
  const [earlier, later] = [index(before), index(after)];
  const changes = [...new Map([...earlier, ...later])].map(([key, { id, network }]) => {
    const [was, is] = [earlier.get(key), later.get(key)];
    return { kind: kindOf(was, is), id, network, before: describe(was), after: describe(is) };
  });
  return KINDS.flatMap((kind) => changes.filter((one) => one.kind === kind && one.before !== one.after));
}

function describe(result: Result | undefined): string {
  return [result?.status ?? "not run", ...(result?.failure ? [result.failure.rule] : [])].join(" ");
}

function kindOf(was: Result | undefined, is: Result | undefined): Change["kind"] {
  const among = (result: Result | undefined, ...statuses: Result["status"][]) =>
    result !== undefined && statuses.includes(result.status);
  if (among(is, "fail", "harness error")) {
    return "broken";
  }
  if (among(is, "pass")) {
    return among(was, "fail", "warning", "harness error") ? "fixed" : "changed";
  }
  return among(was, "pass", "fail", "warning") && !among(is, "warning") ? "no longer judged" : "changed";
}

/** Whether a check broke, or the later run ended early where the earlier one did not. */
export function isWorse(before: SavedReport, after: SavedReport, changes: readonly Change[]): boolean {
  return changes.some(({ kind }) => kind === "broken") || Boolean(after.error && !before.error);
}

export function formatComparison(
  before: SavedReport,
  after: SavedReport,
  changes: readonly Change[],
): string {
  const counts = KINDS.map((kind) => `${changes.filter((one) => one.kind === kind).length} ${kind}`);
  const lines = [
    ...columns(
      changes.map((one) => [one.kind, `${one.id} on ${one.network}`, `${one.before} -> ${one.after}`]),
    ),
    ...(after.error ? [`The later run has an error: ${after.error}`] : []),
    `${before.verdict.toUpperCase()} -> ${after.verdict.toUpperCase()}: ${counts.join(", ")}`,
  ];
  return `${lines.map(asText).join("\n")}\n`;
}
