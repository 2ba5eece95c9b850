import { closeSync, mkdirSync, openSync, readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf } from "../../conformance/watch.js";
import type { Flags, Refuse } from "./run-options.js";

const MAX_INPUT_BYTES = 64 << 20;

/** Reads a file that the user named. Whatever is wrong with it is wrong usage. */
export function readInput<T>(path: string, parse: (text: string) => T, refuse: Refuse): T {
  try {
    if (statSync(path).size > MAX_INPUT_BYTES) {
      throw new Error(`it is larger than ${MAX_INPUT_BYTES >> 20} MiB`);
    }
    const text = new TextDecoder().decode(readFileSync(path));
    if (text.includes("\0")) {
      throw new Error("it is not UTF-8 text. Save it as UTF-8");
    }
    return parse(text);
  } catch (error) {
    return refuse(`cannot use ${path}: ${messageOf(error)}`);
  }
}

/** Makes sure that the reports can be written, and overwrite no input, before a run is spent on them. */
export function prepareOutputs(flags: Flags, refuse: Refuse, inputs = [flags.baseline, flags.replay]): void {
  const { json, junit, html, schedules } = flags;
  const attempt = (path: string, write: () => void) => {
    try {
      write();
    } catch (error) {
      refuse(`cannot write ${path}: ${messageOf(error)}`);
    }
  };
  const outputs = [json, junit, html].filter((path) => typeof path === "string");
  const all = [...outputs, ...inputs].flatMap((path) => (path === undefined ? [] : resolve(path)));
  for (const path of outputs) {
    if (all.filter((other) => other === resolve(path)).length > 1) {
      refuse(`${path} is named twice. Give each report a file of its own`);
    }
    attempt(path, () => {
      mkdirSync(dirname(path), { recursive: true });
      closeSync(openSync(path, "a"));
    });
  }
  if (schedules !== undefined) {
    attempt(schedules, () => mkdirSync(schedules, { recursive: true }));
  }
}
