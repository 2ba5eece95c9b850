import { isUtf8 } from "node:buffer";
import { appendFile, readFile } from "node:fs/promises";
import type { Turn } from "../../reference-impl/client/index.js";
import { parseObject } from "../../reference-impl/exchanges/tool/tool.js";

export interface Conversation {
  readonly turns: readonly Turn[];
  add(turn: Turn): Promise<void>;
}

function parseTurn(line: string, where: string): Turn {
  const { prompt, answer } = parseObject(line) ?? {};
  if (typeof prompt === "string" && typeof answer === "string") return { prompt, answer };
  throw new Error(`${where} is not a turn: each line is {"prompt": "...", "answer": "..."}`);
}

/** A file of turns as JSON lines. It is made at once, so that a path that cannot be written fails before the task. */
export async function openConversation(file: string): Promise<Conversation> {
  await appendFile(file, "", { mode: 0o600 });
  const bytes = await readFile(file);
  if (!isUtf8(bytes)) throw new Error(`${file} is not UTF-8 text`);
  const lines = new TextDecoder().decode(bytes).split("\n");
  return {
    turns: lines.flatMap((line, i) =>
      line.trim() === "" ? [] : [parseTurn(line, `line ${i + 1} of ${file}`)],
    ),
    add: (turn) => appendFile(file, `${lines.at(-1) === "" ? "" : "\n"}${JSON.stringify(turn)}\n`),
  };
}
