import type { Judgement, Outcomes, Stage } from "../oracle/play.js";
import type { Route } from "../peer/routes.js";
import { type Mix, schedules } from "../schedules/generate.js";
import type { Schedule } from "../schedules/schedule.js";
import { search } from "../schedules/search.js";
import { Inconclusive, quote, Violation } from "../watch.js";
import { BUDGET_SPENT, type Check, type CheckContext } from "./check.js";

/** How the schedules of one role are played. */
export interface Player<S> {
  /** The routes that a schedule may name on this stage. */
  routes(stage: S): readonly (Route | undefined)[];
  play(stage: S, schedule: Schedule): Promise<Outcomes>;
}

export interface Property<S> extends Pick<Check<S>, "id" | "summary" | "rules" | "needs"> {
  readonly mix: Mix;
  /** Cases that must never be left to chance. */
  readonly examples: readonly Schedule[];
  /** How many schedules to generate at an effort of 1. */
  readonly count: number;
  /** The kind of outcome without which a pass would mean nothing. */
  readonly judges: Judgement;
  /** Plays each schedule on every carrier, and compares the outcomes. */
  readonly compares?: boolean;
}

/** A check on generated schedules. */
export function property<S extends Stage>(player: Player<S>, definition: Property<S>): Check<S> {
  const { id, summary, rules, needs, mix, examples, count, judges, compares } = definition;
  return {
    id,
    summary,
    rules,
    needs,
    everywhere: true,
    generated: true,
    async run(stage, context) {
      const { replay, seed, effort, deadline } = context;
      const routes = player.routes(stage);
      if (replay?.route && !routes.includes(replay.route)) {
        return { notExercised: `the schedule needs ${replay.route}, which cannot be used here` };
      }
      let inconclusive = false;
      const play = (schedule: Schedule, patienceMs: number) =>
        (compares
          ? compare(player, { ...stage, patienceMs }, context, schedule)
          : player.play({ ...stage, patienceMs }, schedule)
        ).then(
          () => {},
          (error: unknown) => {
            if (!(error instanceof Inconclusive)) {
              throw error;
            }
            inconclusive = true;
          },
        );
      const found = await search({
        schedules: schedules(mix, compares ? [undefined] : routes),
        examples: replay
          ? [replay]
          : examples.map((one) => ({ route: compares ? undefined : routes[0], ...one })),
        count: replay ? 0 : Math.ceil(count * effort),
        shrinks: !replay,
        seed,
        deadline,
        patienceMs: stage.patienceMs,
        play,
      });
      if (!found && performance.now() > deadline) {
        return { notExercised: BUDGET_SPENT };
      }
      if (!found && replay && inconclusive) {
        throw new Inconclusive();
      }
      const idle = !replay && !stage.tally.judged.has(judges);
      return found ?? (idle ? { notExercised: `no schedule led to a ${judges} outcome` } : undefined);
    },
  };
}

/** Plays a schedule on each carrier alone, then with its switches, and with no network in between. */
async function compare<S extends Stage>(
  player: Player<S>,
  stage: S,
  context: CheckContext<S>,
  schedule: Schedule,
): Promise<void> {
  const calm = schedule.steps.map((step) => ({ ...step, fault: undefined }));
  const alone = (on: S, route: Route, name: string = route) => ({
    name,
    on,
    plan: { ...schedule, route, steps: calm },
  });
  const pinned = (on: S) => player.routes(on).filter((route) => route !== undefined);
  const direct = { ...context.direct, patienceMs: stage.patienceMs };
  const baseline = stage.network === direct.network ? [] : pinned(direct).slice(0, 1);
  const plays = [
    ...baseline.map((route) => alone(direct, route, `${route} with no network in between`)),
    ...pinned(stage).map((route) => alone(stage, route)),
    { name: "changing carriers", on: stage, plan: schedule },
  ];
  let first: { name: string; outcomes: Outcomes } | undefined;
  for (const { name, on, plan } of plays) {
    const outcomes = await player.play(on, plan).catch((error: unknown) => {
      throw error instanceof Violation
        ? Object.assign(new Violation(error.rule, error.expected, `${error.seen}, on ${name}`), {
            transcript: error.transcript,
          })
        : error;
    });
    first ??= { name, outcomes };
    for (const key of new Set([...first.outcomes.keys(), ...outcomes.keys()])) {
      const [expected, seen] = [first.outcomes.get(key), outcomes.get(key)];
      if (JSON.stringify(expected) !== JSON.stringify(seen)) {
        const wanted = `the same outcome of ${key} as on ${first.name}: ${quote(expected)}`;
        throw new Violation("SES-5", wanted, `${quote(seen)}, on ${name}`);
      }
    }
  }
}
