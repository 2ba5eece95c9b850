import fc from "fast-check";
import type { Fault } from "../peer/faults.js";
import type { Route } from "../peer/routes.js";
import type { Schedule, Step, Twist, Verb } from "./schedule.js";

/** What the schedules of one property are made of. Repeating an entry makes it more likely. */
export interface Mix {
  /** What happens at any time. */
  readonly verbs: readonly Verb[];
  /** What happens between a request and its end, and what ends it. */
  readonly during: readonly Verb[];
  readonly endings: readonly (readonly Verb[])[];
  readonly twists: readonly Twist[];
  readonly faults: readonly Fault[];
  /** One step in this many has a fault. */
  readonly faultEvery: number;
}

const DOCUMENTS = 3;
/** What codecs, line readers and offset arithmetic get wrong (TXT-1, TXT-2). */
const UNITS = [
  "a",
  "fn()",
  " ",
  "\n",
  "\r\n",
  "\r",
  "\ufeff",
  "\u2028",
  "\u0085",
  "\0",
  "é",
  "😀",
  "𝒳",
  "\\",
  '"',
];

const piece = fc.string({ unit: fc.constantFrom(...UNITS), minLength: 1, maxLength: 4 });

function sometimes<T>(values: readonly T[], every: number): fc.Arbitrary<T | undefined> {
  return values.length === 0
    ? fc.constant(undefined)
    : fc.oneof({ arbitrary: fc.constant(undefined), weight: every - 1 }, fc.constantFrom(...values));
}

function step(verb: Verb, document: number, mix: Mix): fc.Arbitrary<Step> {
  const plain = {
    do: fc.constant(verb),
    document: fc.constant(document),
    fault: sometimes(mix.faults, mix.faultEvery),
  };
  const place = { at: fc.nat(40), remove: fc.nat(5) };
  const text = (minLength: number, maxLength: number) => fc.array(piece, { minLength, maxLength });
  switch (verb) {
    case "edit":
      return fc.record({ ...plain, ...place, text: text(0, 1) });
    case "complete":
      return fc.record({ ...plain, ...place, text: text(1, 4), twist: sometimes(mix.twists, 2) });
    case "suggest":
      return fc.record({ ...plain, ...place, text: text(1, 1), twist: sometimes<Twist>(["outdated"], 2) });
    default:
      return fc.record(plain);
  }
}

/** Steps about one document that make sense together: a request's life, or a few loose steps. */
function story(mix: Mix): fc.Arbitrary<Step[]> {
  const some = (verbs: readonly Verb[]) => fc.array(fc.constantFrom(...verbs), { maxLength: 3 });
  const loose = some(mix.verbs);
  const verbs =
    mix.endings.length === 0
      ? loose
      : fc
          .tuple(loose, some(mix.during), fc.constantFrom(...mix.endings))
          .map(([before, during, ending]): Verb[] => [...before.slice(1), "complete", ...during, ...ending]);
  return fc
    .tuple(verbs, fc.nat(DOCUMENTS - 1))
    .chain(([all, document]) => fc.tuple(...all.map((verb) => step(verb, document, mix))));
}

/** Shuffles stories together, each in its own order. */
function interleave(stories: readonly Step[][], turns: readonly number[]): Step[] {
  const left = stories.map((steps) => [...steps]);
  const steps = turns.flatMap((turn) => left[turn % left.length]?.shift() ?? []);
  return [...steps, ...left.flat()];
}

/** Simpler schedules, boldest first. Each try costs a session, so whole steps go before their details. */
function* simpler(schedule: Schedule): Generator<Schedule> {
  const { steps } = schedule;
  for (let size = steps.length; size >= 1; size = size === 1 ? 0 : Math.ceil(size / 2)) {
    for (let at = 0; at < steps.length; at += size) {
      yield { ...schedule, steps: steps.toSpliced(at, size) };
    }
  }
  for (const key of ["tight", "json", "fragments"] as const) {
    if (schedule[key]) {
      yield { ...schedule, [key]: undefined };
    }
  }
  for (const [index, one] of steps.entries()) {
    for (const other of simplerSteps(one)) {
      yield { ...schedule, steps: steps.with(index, other) };
    }
  }
}

function* simplerSteps(one: Step): Generator<Step> {
  for (const key of ["fault", "twist", "at", "remove"] as const) {
    if (one[key]) {
      yield { ...one, [key]: undefined };
    }
  }
  const { text = [] } = one;
  for (const [index, chunk] of text.entries()) {
    if (text.length > 1) {
      yield { ...one, text: text.toSpliced(index, 1) };
    }
    const points = [...chunk];
    for (const shorter of new Set(chunk === "a" ? [] : ["a", ...(points.length > 1 ? points : [])])) {
      yield { ...one, text: text.with(index, shorter) };
    }
  }
}

class Schedules extends fc.Arbitrary<Schedule> {
  readonly #source: fc.Arbitrary<Schedule>;

  constructor(source: fc.Arbitrary<Schedule>) {
    super();
    this.#source = source;
  }

  generate(random: fc.Random): fc.Value<Schedule> {
    return new fc.Value(this.#source.generate(random, undefined).value, undefined);
  }

  canShrinkWithoutContext(_value: unknown): _value is Schedule {
    return true;
  }

  shrink(schedule: Schedule): fc.Stream<fc.Value<Schedule>> {
    return fc.stream(simpler(schedule)).map((value) => new fc.Value(value, undefined));
  }
}

/** Schedules of the given mix. `undefined` among the routes leaves the choice open. */
export function schedules(mix: Mix, routes: readonly (Route | undefined)[]): fc.Arbitrary<Schedule> {
  const rarely = sometimes([true], 3);
  const steps = fc
    .tuple(
      fc.array(story(mix), { minLength: 2, maxLength: 4 }),
      fc.array(fc.nat(11), { maxLength: 20, size: "max" }),
    )
    .map(([stories, turns]) => interleave(stories, turns));
  return new Schedules(
    fc.record({ route: fc.constantFrom(...routes), tight: rarely, json: rarely, fragments: rarely, steps }),
  );
}
