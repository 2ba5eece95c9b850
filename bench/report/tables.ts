// Markdown tables with padded cells, which serve the terminal and the docs alike.
import { isTowline } from "../peers/catalog.js";
import type { Row, Verdict, WorkloadResult } from "./results.js";

export function formatNumber(value: number): string {
  return value.toLocaleString(
    "en-US",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

function table(head: string[], body: string[][]): string {
  const widths = head.map((_, column) =>
    Math.max(3, ...[head, ...body].map((row) => row[column]?.length ?? 0)),
  );
  const line = (cells: string[]): string =>
    `| ${widths.map((width, column) => (cells[column] ?? "").padEnd(width)).join(" | ")} |`;
  return [head, widths.map((width) => "-".repeat(width)), ...body].map(line).join("\n");
}

export function measured({ rows }: WorkloadResult): Row[] {
  return rows.filter(({ samples }) => samples.length > 0);
}

export function figuresTable(result: WorkloadResult): string {
  const metrics = Object.entries(result.metrics);
  const body = measured(result).map(({ name, medians }) => [
    name,
    ...metrics.map(([key]) => (medians[key] === undefined ? "" : formatNumber(medians[key]))),
  ]);
  const notes = result.rows.flatMap(({ name, error, skipped }) => {
    if (error !== undefined) return [`\n\n${name} FAILED: ${error}`];
    return skipped === undefined ? [] : [`\n\n${name} was skipped: ${skipped}`];
  });
  return table(["", ...metrics.map(([, { label, unit }]) => `${label}, ${unit}`)], body) + notes.join("");
}

function verdictCells({ name, metrics }: WorkloadResult, verdict: Verdict): string[] {
  const { subject, metric, versus, bound, figures, value, met } = verdict;
  const { label = metric, unit = "" } = metrics[metric] ?? {};
  const suffix = { times: "×", sooner: "× sooner", later: ` ${unit} later`, alone: ` ${unit}` }[
    versus?.[0] ?? "alone"
  ];
  return [
    name,
    `${label}: ${subject}${versus ? ` against ${versus[1]}` : ""}`,
    figures.length > 0 ? `${figures.map(formatNumber).join(" against ")} ${unit}` : "",
    versus && value !== undefined ? formatNumber(value) + suffix : "",
    `${bound[0]} ${formatNumber(bound[1])}${suffix}`,
    met === undefined ? "not run" : met ? "yes" : "NO",
  ];
}

export function targetsTable(results: readonly WorkloadResult[]): string {
  const body = results.flatMap((result) => result.verdicts.map((verdict) => verdictCells(result, verdict)));
  return table(["Workload", "Row", "Figures", "Ratio", "Target", "Met"], body);
}

/** Each metric on which some peer beats the subject of the workload's first target. */
export function peerWinsTable(results: readonly WorkloadResult[]): string {
  const body = results.flatMap((result) =>
    Object.entries(result.metrics).flatMap(([key, { label, unit, moreIsBetter }]) => {
      const subject = result.verdicts[0]?.subject;
      const own = result.rows.find(({ name }) => name === subject)?.medians[key];
      if (own === undefined) return [];
      const winners = result.rows.flatMap(({ name, medians: { [key]: figure } }) =>
        !isTowline(name) && figure !== undefined && (moreIsBetter ? figure > own : figure < own)
          ? [`${name} ${formatNumber(figure)}`]
          : [],
      );
      const cells = [result.name, `${label}, ${unit}`, `${subject} ${formatNumber(own)}`, winners.join(", ")];
      return winners.length > 0 ? [cells] : [];
    }),
  );
  return body.length > 0
    ? table(["Workload", "Figure", "Towline", "Better"], body)
    : "No peer won in this run.";
}
