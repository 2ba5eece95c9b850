import { TowlineError } from "../session/errors.js";

type LogMethod = (fields: Record<string, unknown>, message: string) => void;

/** Where the server's log goes. A pino logger fits, and so does `console`. It is given no token, secret or source text. */
export interface Logger {
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
}

export const DEFAULT_LOGGER: Logger = {
  debug() {},
  info() {},
  warn: (fields, message) => console.warn(`towline: ${message}`, fields),
  error: (fields, message) => console.error(`towline: ${message}`, fields),
};

/**
 * What can be logged of anything that was thrown: its class, its code and where it came from. Not its message, since
 * parsers and model APIs quote their input there.
 */
export function describeError(thrown: unknown): Record<string, unknown> {
  if (!(thrown instanceof Error)) return { type: typeof thrown };
  const { name, code, status } = thrown as Error & { code?: unknown; status?: unknown };
  const stack = String(thrown.stack);
  const at = stack.indexOf(thrown.message);
  // A message that was changed later leaves no telling where the one in the stack ends.
  const lines = at < 0 ? [] : stack.slice(at + thrown.message.length).split("\n");
  return {
    type: thrown instanceof TowlineError ? name : thrown.constructor.name,
    code: /^[\w.-]{1,64}$/.test(String(code ?? "")) ? code : undefined,
    status: typeof status === "number" ? status : undefined,
    stack: lines.filter((line) => line.startsWith("    at ")).map((line) => line.trim()),
  };
}
