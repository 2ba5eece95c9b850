import { playClient } from "../oracle/client-play.js";
import type { ClientStage, ServerStage } from "../oracle/play.js";
import { playServer } from "../oracle/server-play.js";
import { FAULTS } from "../peer/faults.js";
import { routesOf } from "../peer/routes.js";
import type { Schedule, Step, Verb } from "../schedules/schedule.js";
import type { Check } from "./check.js";
import { type Player, property } from "./property.js";

const client: Player<ClientStage> = { routes: (stage) => stage.carriers, play: playClient };
const server: Player<ServerStage> = { routes: (stage) => routesOf(stage.carriers), play: playServer };

const COMPLETIONS = { exchanges: ["document", "completion"] };
const SCRIPTS = { ...COMPLETIONS, adapter: true };
const TEXT = ["\ufeff😀", "\r", "\n\u2028"];

/** A schedule about one document. */
function example(...steps: readonly (Verb | Omit<Step, "document">)[]): Schedule {
  return {
    steps: steps
      .map((step) => (typeof step === "string" ? { do: step } : step))
      .map((step) => ({
        ...(step.do === "complete" && { text: TEXT }),
        ...step,
        document: 0,
      })),
  };
}

const ordering = {
  id: "ordering",
  summary: "Under loss, repeats, reordering and cuts, each channel delivers what was sent, in order, once",
  rules: ["SES-4", "SES-5", "SES-6", "SES-8", "SES-10", "SES-11", "SES-16", "CHN-10", "TXT-1", "TXT-2"],
  judges: "delivered",
  count: 8,
  mix: {
    verbs: ["edit"],
    during: ["produce"],
    endings: [["finish"], ["produce", "finish"], ["finish", "accept"]],
    twists: [],
    faults: [...FAULTS.filter((fault) => fault !== "switch"), "repeat", "reorder"],
    faultEvery: 2,
  },
  examples: [
    example(
      { do: "complete", fault: "lose-received" },
      { do: "produce", fault: "repeat" },
      { do: "produce", fault: "lose-sent" },
      { do: "finish", fault: "reorder" },
      { do: "complete", fault: "repeat" },
      { do: "finish", fault: "cut" },
    ),
  ],
} as const;

const staleDiscard = {
  id: "stale-discard",
  summary: "No result touches text that it was not computed for, and no fresh result is dropped",
  judges: "stale",
  count: 10,
} as const;

const cancellation = {
  id: "cancellation",
  summary: "Nothing is delivered after a cancel, the producer stops, and the channel ends once",
  judges: "cancelled",
  count: 8,
} as const;

const cancellationMix = {
  verbs: ["edit", "cancel"],
  during: ["produce", "produce", "produce", "edit"],
  endings: [["cancel"], ["cancel"], ["cancel", "cancel"], ["race"], ["finish", "cancel"]],
  faults: FAULTS.filter((fault) => fault !== "switch"),
  faultEvery: 3,
} as const;

const equivalence = {
  id: "fallback-equivalence",
  summary: "One schedule has the same outcome on every carrier, and with switches in between",
  rules: ["SES-5", "SES-16", "CAR-7", "CHN-10"],
  judges: "delivered",
  compares: true,
  count: 2,
  mix: {
    verbs: ["edit", "edit", "reopen"],
    during: ["produce"],
    endings: [["finish"], ["finish", "accept"], ["cancel"]],
    twists: ["fails"],
    faults: ["switch"],
    faultEvery: 3,
  },
  examples: [
    example(
      "complete",
      "produce",
      { do: "produce", fault: "switch" },
      "finish",
      { do: "complete", twist: "fails" },
      {
        do: "finish",
        fault: "switch",
      },
    ),
  ],
} as const;

export const clientProperties: readonly Check<ClientStage>[] = [
  property(client, {
    ...ordering,
    rules: [...ordering.rules, "DOC-1", "DOC-2", "CAR-15"],
    needs: COMPLETIONS,
  }),
  property(client, {
    ...staleDiscard,
    rules: ["ANC-2", "ANC-3", "ANC-4", "ANC-6", "CMP-1", "CMP-14", "DOC-5", "DOC-9"],
    needs: COMPLETIONS,
    mix: {
      verbs: ["edit", "shift", "swap", "reopen", "suggest", "suggest", "accept"],
      during: ["produce", "produce", "edit", "shift", "swap", "reopen"],
      endings: [
        ["finish", "accept"],
        ["finish", "edit", "accept"],
        ["finish", "shift", "accept"],
        ["finish", "swap", "accept"],
        ["finish", "reopen", "accept"],
        ["finish", "suggest", "accept"],
      ],
      twists: ["fails", "wrong-document", "wrong-version", "wrong-length", "wrong-crc"],
      faults: ["lose-sent", "lose-received", "reorder"],
      faultEvery: 8,
    },
    examples: [
      example("complete", "shift", "finish", "complete", "finish", "complete", "finish", "shift", "accept"),
      example("complete", "reopen", "finish", "complete", "finish", "reopen", "accept"),
      example("complete", "finish", "swap", "accept", "reopen", { do: "suggest", twist: "outdated" }),
      example("suggest", "accept", "complete", "edit", "finish", "complete", "finish", "accept"),
    ],
  }),
  property(client, {
    ...cancellation,
    rules: ["CAN-1", "CAN-2", "CHN-8"],
    needs: COMPLETIONS,
    mix: { ...cancellationMix, twists: [] },
    examples: [
      example("complete", "produce", "cancel", "complete", { do: "cancel", fault: "lose-received" }),
    ],
  }),
  property(client, { ...equivalence, rules: [...equivalence.rules, "CAR-14", "CAR-15"], needs: COMPLETIONS }),
];

export const serverProperties: readonly Check<ServerStage>[] = [
  property(server, { ...ordering, rules: [...ordering.rules, "CHN-7", "CMP-12", "DUP-1"], needs: SCRIPTS }),
  property(server, {
    ...staleDiscard,
    rules: ["ANC-1", "CMP-3", "CMP-4", "CMP-5", "CMP-7", "CMP-11", "DOC-4"],
    needs: SCRIPTS,
    mix: {
      verbs: ["edit", "shift", "swap", "reopen"],
      during: ["produce", "edit", "edit", "shift", "reopen"],
      endings: [["finish"]],
      twists: ["early", "late", "shifted", "swapped", "reopened"],
      faults: ["lose-sent", "lose-received", "reorder"],
      faultEvery: 8,
    },
    examples: [
      example({ do: "complete", twist: "shifted" }, { do: "complete", twist: "reopened" }, "swap", "shift"),
      example({ do: "complete", twist: "late" }, { do: "complete", twist: "early" }, "edit", "finish"),
    ],
  }),
  property(server, {
    ...cancellation,
    rules: ["CAN-4", "CAN-5", "CAN-6", "CAN-7", "CHN-6", "CMP-9"],
    needs: SCRIPTS,
    mix: { ...cancellationMix, twists: ["overtaken", "abandoned"] },
    examples: [
      example(
        "complete",
        "produce",
        "cancel",
        "cancel",
        { do: "complete", twist: "overtaken" },
        {
          do: "complete",
          twist: "abandoned",
        },
      ),
    ],
  }),
  property(server, {
    ...equivalence,
    rules: [...equivalence.rules, "CAR-11", "DUP-1", "SSE-1", "DOC-3"],
    needs: SCRIPTS,
  }),
  property(server, {
    id: "mirror",
    summary: "Under faults and switches, the mirror follows every edit, and asks for the text when it cannot",
    rules: ["SES-5", "SES-6", "SES-11", "SES-16", "DOC-3", "DOC-4", "DOC-7", "CMP-5", "CMP-6", "TXT-2"],
    needs: COMPLETIONS,
    judges: "mirrored",
    count: 5,
    mix: {
      verbs: ["edit", "edit", "edit", "shift", "swap", "reopen"],
      during: [],
      endings: [],
      twists: [],
      faults: FAULTS,
      faultEvery: 2,
    },
    examples: [
      example({ do: "edit", text: TEXT, fault: "repeat" }, "shift", { do: "swap", fault: "switch" }),
    ],
  }),
];
