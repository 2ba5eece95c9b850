import { isTowline } from "../peers/catalog.js";
import type { WorkloadResult } from "./results.js";
import { formatNumber, measured } from "./tables.js";

const WIDTH = 760;
const LABEL_WIDTH = 230;
const BAR_WIDTH = 450;
const LINE = 20;

function text(x: number, y: number, content: string, attributes = ""): string {
  const safe = content.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x}" y="${y + 14}"${attributes}>${safe}</text>`;
}

/** The lines of one panel, each as a function of its place. Bars start at zero, on a linear scale. */
function panel(result: WorkloadResult): ((y: number) => string)[] {
  const [first] = Object.entries(result.metrics);
  const rows = measured(result);
  if (!first || rows.every(({ name }) => isTowline(name))) return [];
  const [key, { label, unit, moreIsBetter }] = first;
  const longest = Math.max(...rows.map(({ medians }) => medians[key] ?? 0));
  const heading = `${result.name}: ${label}, ${unit} (${moreIsBetter ? "more" : "less"} is better)`;
  const bars = rows.map(({ name, medians: { [key]: value = 0 } }) => (y: number) => {
    const width = Math.max(1, Math.round((BAR_WIDTH * value) / longest));
    const fill = isTowline(name) ? "#0b6bcb" : "#9aa3ad";
    return [
      text(LABEL_WIDTH - 8, y, name, ' text-anchor="end"'),
      `<rect x="${LABEL_WIDTH}" y="${y + 3}" width="${width}" height="14" fill="${fill}"/>`,
      text(LABEL_WIDTH + width + 6, y, formatNumber(value)),
    ].join("");
  });
  return [(y) => text(12, y, heading, ' font-weight="bold"'), ...bars, () => ""];
}

/** A bar chart of each workload that has a peer in it. */
export function chart(results: readonly WorkloadResult[]): string {
  const lines = results.flatMap(panel).map((line, index) => line(10 + index * LINE));
  const height = lines.length * LINE + 10;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="sans-serif" font-size="13" fill="#1c2128">`,
    "<title>Towline beside its peers</title>",
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...lines.filter(Boolean),
    "</svg>\n",
  ].join("\n");
}
