import { FAULTS, type Fault } from "../peer/faults.js";
import { ROUTES, type Route } from "../peer/routes.js";

export const VERBS = [
  "edit",
  "shift",
  "swap",
  "reopen",
  "complete",
  "produce",
  "finish",
  "cancel",
  "race",
  "accept",
  "suggest",
] as const;

/** A client is sent a result with one field of its anchor wrong, or a suggestion for an earlier text. */
const CLIENT_TWISTS = ["wrong-document", "wrong-version", "wrong-length", "wrong-crc", "outdated"] as const;
/** A server is sent a request out of step with its document, or behind its own cancel. */
const SERVER_TWISTS = ["early", "late", "shifted", "swapped", "reopened", "overtaken", "abandoned"] as const;
export const TWISTS = ["fails", ...CLIENT_TWISTS, ...SERVER_TWISTS] as const;

export type Verb = (typeof VERBS)[number];
export type Twist = (typeof TWISTS)[number];

/**
 * One logical event; docs/conformance.md describes each verb. A step that does not apply, such as a
 * cancel with nothing running, is skipped, so a schedule stays valid whichever steps are removed.
 */
export interface Step {
  readonly do: Verb;
  /** Which document, from 0. It is opened by the first step that names it. */
  readonly document: number;
  /** Where, in code points from the start, wrapping round at the end of the text. */
  readonly at?: number;
  /** How many code points an edit or a result replaces. */
  readonly remove?: number;
  /** What an edit inserts, or the chunks of a result. */
  readonly text?: readonly string[];
  readonly twist?: Twist;
  /** Strikes the next batch with news in it, from this step on. */
  readonly fault?: Fault;
}

export interface Schedule {
  /** If absent, a client under test chooses for itself, and the peer starts with the best. */
  readonly route?: Route;
  readonly tight?: boolean;
  readonly json?: boolean;
  readonly fragments?: boolean;
  readonly steps: readonly Step[];
}

type Shape<T> = Record<keyof T, (value: unknown) => boolean>;

const among = (names: readonly unknown[]) => (value: unknown) => value === undefined || names.includes(value);
const flag = among([true, false]);
const count = (value: unknown) => value === undefined || (Number.isInteger(value) && Number(value) >= 0);
const chunk = (value: unknown) => typeof value === "string" && value !== "" && value.isWellFormed();

const STEP: Shape<Step> = {
  do: (value) => value !== undefined && among(VERBS)(value),
  document: (value) => value !== undefined && count(value),
  at: count,
  remove: count,
  text: (value) => value === undefined || (Array.isArray(value) && value.every(chunk)),
  twist: among(TWISTS),
  fault: among(FAULTS),
};

const SCHEDULE: Shape<Schedule> = {
  route: among(ROUTES),
  tight: flag,
  json: flag,
  fragments: flag,
  steps: (value) => Array.isArray(value) && value.every((step) => fits(step, STEP)),
};

function fits<T>(value: unknown, shape: Shape<T>): value is T {
  const fields = new Map(Object.entries(value ?? {}));
  const stray = [...fields.keys()].find((key) => !Object.hasOwn(shape, key));
  // A misspelt field would quietly make it another schedule.
  if (stray !== undefined) {
    throw new Error(`its schedule has the unknown field ${JSON.stringify(stray)}`);
  }
  return Object.entries<(value: unknown) => boolean>(shape).every(([key, valid]) => valid(fields.get(key)));
}

export function isSchedule(value: unknown): value is Schedule {
  return fits(value, SCHEDULE);
}
