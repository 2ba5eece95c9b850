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
