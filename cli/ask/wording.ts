import type { Diff, ToolCall } from "../../reference-impl/client/index.js";
import { printable } from "../terminal.js";

const MAX_SUMMARY = 160;

/** Someone else's text behind a margin, so that no line of it can pass for one of ours. */
export function quoted(text: string): string {
  if (text === "") return "";
  const lines = printable(text)
    .replace(/\r?\n$/, "")
    .split(/\r?\n/);
  return `  | ${lines.join("\n  | ")}\n`;
}

/** Someone else's text within a line of ours. */
export function inline(text: string): string {
  const line = text.trim().replace(/\s+/g, " ");
  return printable(line.length > MAX_SUMMARY ? `${line.slice(0, MAX_SUMMARY).toWellFormed()}...` : line);
}

export function callLabel({ id, name }: ToolCall): string {
  return `${inline(name)} #${id}`;
}

/** What a call is about, in a few words. */
export function callSummary({ input }: ToolCall): string {
  const subject = input.command ?? input.pattern ?? input.path;
  return inline(typeof subject === "string" ? subject : JSON.stringify(input));
}

export function diffTitle({ kind, path, oldPath }: Diff): string {
  const paths = oldPath === undefined ? [path] : [oldPath, path];
  return printable(`${kind} ${paths.map((name) => JSON.stringify(name)).join(" to ")}`);
}
