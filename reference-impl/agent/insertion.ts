import { TowlineError } from "../session/errors.js";

/** Marks the cursor in a prompt. */
export const CURSOR = "<CURSOR>";
const FENCE = "```";
const FENCED = /^\s*```.*\n```/s;
const FENCED_LINE = /^```(.+?)```/;
const THINK = "<think>";
const THOUGHT = /^\s*<think>.*?<\/think>(?:[ \t]*\r?\n)*/s;
/** A completion that is longer than this has gone astray. */
const MAX_UNITS = 8192;

export interface InsertionPoint {
  /** The cursor's line, up to the cursor. */
  readonly line: string;
  readonly crlf: boolean;
  /** Whether a code fence may be part of the text, as in Markdown. */
  readonly fencesAreText: boolean;
}

/** The reply so far without the reasoning that some servers leave at its start. It is empty until that is certain. */
function unthought(reply: string, whole: boolean): string {
  const start = reply.trimStart();
  if (!start.startsWith(THINK)) return !whole && THINK.startsWith(start) ? "" : reply;
  const rest = reply.slice(THOUGHT.exec(reply)?.[0].length ?? reply.length);
  return rest.trim() === "" ? "" : rest;
}

/** The reply so far without any echo of the cursor's mark, less any end that may yet turn out to be one. */
function unmarked(reply: string, whole: boolean): string {
  const last = reply.lastIndexOf(CURSOR.charAt(0));
  const unsure = !whole && last >= 0 && CURSOR.startsWith(reply.slice(last));
  return (unsure ? reply.slice(0, last) : reply).replaceAll(CURSOR, "");
}

/** What is left of the reply so far without a code fence around it, less any end that may yet turn out to be one. */
function unfenced(reply: string, whole: boolean): string {
  const start = reply.trimStart();
  if (!start.startsWith(FENCE)) return !whole && FENCE.startsWith(start) ? "" : reply;
  const line = FENCED_LINE.exec(start)?.[1];
  if (line !== undefined) return line;
  const body = start.includes("\n") ? start.slice(start.indexOf("\n")) : "";
  const close = body.search(whole ? /\r?\n```/ : /\r?\n```|\r?\n`{0,2}$|\r$/);
  return body.slice(1, close < 0 ? undefined : close);
}

/** What is left of `text` once a repeat of the cursor's line is taken off its start. */
function unrepeated(text: string, line: string, whole: boolean): string {
  const typed = line.trimStart() || line;
  const start = line.trim() ? text.replace(/^[ \t]+/, "") : text;
  // One or two marks are as likely to be wanted twice, as in `((`.
  if (/^[^\w\s]{1,2}$/.test(typed)) return text;
  if (start.startsWith(typed)) return start.slice(typed.length);
  return !whole && typed.startsWith(start) ? "" : text;
}

/** The text to insert, as far as it is certain. For a longer reply, it only grows. */
function settled(reply: string, { line, crlf, fencesAreText }: InsertionPoint, whole: boolean): string {
  const plain = unmarked(unthought(reply, whole), whole);
  const text = unrepeated(fencesAreText ? plain : unfenced(plain, whole), line, whole);
  return (whole ? text : text.replace(/\r$/, "")).replace(/\r?\n/g, crlf ? "\r\n" : "\n");
}

/**
 * Turns a chat model's reply into text to insert, as it streams. Whatever they are told, such models think aloud,
 * wrap code in a fence, start again from the beginning of the line, copy the cursor's mark, and end lines their
 * own way.
 */
export async function* insertion(
  parts: AsyncIterable<unknown>,
  point: InsertionPoint,
): AsyncGenerator<string> {
  let reply = "";
  let sent = 0;
  for await (const part of parts) {
    if (typeof part === "string") reply += part;
    if (reply.length > MAX_UNITS)
      throw new TowlineError(
        "resource_exhausted",
        `the model's completion ran on past ${MAX_UNITS} characters`,
      );
    const fresh = settled(reply, point, false).slice(sent);
    sent += fresh.length;
    if (fresh) yield fresh;
    // Whatever follows the code is an explanation, and not worth waiting for.
    if (!point.fencesAreText && FENCED.test(unthought(reply, false))) break;
  }
  const rest = settled(reply, point, true).slice(sent);
  if (rest) yield rest;
}
