import { InvalidArgumentError } from "commander";

export function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}

/** The bearer token in the environment, if there is one. */
export function environmentToken(): string | undefined {
  return process.env.TOWLINE_TOKEN?.trim() || undefined;
}

/** Collects a flag that may be given several times. */
export function repeatable(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** Collects a flag that is written NAME=COMMAND, once for each name. */
export function namedCommands(
  text: string,
  earlier: ReadonlyMap<string, string> = new Map(),
): Map<string, string> {
  const [, name, command] = /^([^=\s]+)=(.*\S.*)$/s.exec(text) ?? [];
  if (!name || !command) throw new InvalidArgumentError("Write it as NAME=COMMAND.");
  if (earlier.has(name)) throw new InvalidArgumentError(`There is already one named ${name}.`);
  return new Map(earlier).set(name, command);
}
