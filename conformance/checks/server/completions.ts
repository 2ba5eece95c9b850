import { CompletionRequestSchema, Priority } from "../../../gen/towline/v1/completion_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { ServerDocument } from "../../oracle/server-document.js";
import { playServer } from "../../oracle/server-play.js";
import { type Action, adapterOf, GATE, type Run, Scripts, say } from "../../oracle/server-scripts.js";
import { type ServerSession, withServer } from "../../oracle/server-session.js";
import { withSpare } from "../../oracle/server-spare.js";
import type { Step } from "../../schedules/schedule.js";
import { expectEqual, HarnessError, Violation } from "../../watch.js";
import { expectEnd, expectRefusal } from "../barriers.js";
import { type Check, fixed } from "../check.js";
import { onSession, SCRIPTS } from "./sessions.js";

/** More than a server is likely to have workers for one session. */
const WAITING = 40;
const [HIGH, LOW] = [0xd83d, 0xde00];

/** Plays one schedule, which is too short to need shrinking. */
function playing(
  about: Pick<Check<ServerStage>, "id" | "summary" | "rules">,
  ...steps: Omit<Step, "document">[]
) {
  return fixed<ServerStage>({ ...about, needs: SCRIPTS }, (stage) =>
    playServer(stage, { steps: steps.map((step) => ({ ...step, document: 0 })) }),
  );
}

const oneResult = playing(
  {
    id: "one-result",
    summary: "A result has its request's anchor, and numbered chunks",
    rules: ["ANC-1", "CMP-11", "CMP-12", "CHN-7"],
  },
  { do: "complete", text: ["a", "😀", "\r\n"] },
  { do: "produce" },
);

const earlyCancel = playing(
  { id: "early-cancel", summary: "A request whose cancel has overtaken it never starts", rules: ["CAN-6"] },
  { do: "complete", twist: "overtaken" },
);

const unfinished = onSession(
  {
    id: "unfinished-request",
    summary: "A request runs without finish, and further messages are ignored",
    rules: ["CMP-2"],
    needs: SCRIPTS,
  },
  {},
  async (session) => {
    const scripts = new Scripts(session);
    const run = scripts.write(new ServerDocument(session, "file:///unfinished"), [GATE, say("a")])({
      finish: false,
    });
    await scripts.started("CMP-2", "a request without finish", run);
    run.channel.send(CompletionRequestSchema, {});
    await session.peer.acknowledged();
    await scripts.release(run);
    await expectEnd(session, "CMP-2", "a request with a further message", run.channel, "OK");
    expectEqual("CMP-2", "the result", run.chunks.text, "a");
  },
);

const waiting = onSession(
  {
    id: "waiting-requests",
    summary: "Requests wait for their version, and hold up nothing meanwhile",
    rules: ["CMP-3", "CMP-4"],
    needs: SCRIPTS,
  },
  {},
  async (session) => {
    const { peer } = session;
    const behind = new ServerDocument(session, "file:///behind");
    const count = Math.min(WAITING, peer.terms.limits.maxChannels - 3);
    const channels = Array.from({ length: count }, () =>
      behind.request({ ...behind.stamp, version: 2 }, { start: 0, end: 0 }),
    );
    const scripts = new Scripts(session);
    const run = scripts.write(new ServerDocument(session, "file:///other"), [GATE])();
    await scripts.started("CMP-3", "a request behind waiting ones", run);
    await scripts.release(run);
    await expectEnd(session, "CMP-3", "a request behind waiting ones", run.channel, "OK");
    expectEqual(
      "CMP-3",
      "the ends of requests for a coming version",
      channels.flatMap(({ code }) => code ?? []),
      [],
    );
    await behind.close();
    for (const channel of channels) {
      await expectEnd(session, "CMP-4", "a request whose document has closed", channel, "STALE");
    }
    const stray = behind.request({ ...behind.stamp, document: 4001 }, { start: 0, end: 0 });
    await expectEnd(session, "CMP-4", "a request for a document that was never open", stray, "STALE");
  },
);

const surrogates = onSession(
  {
    id: "surrogates",
    summary: "A pair that two tokens share arrives whole, and a lone half as U+FFFD",
    rules: ["CMP-13", "TXT-3", "TXT-4"],
    needs: { ...SCRIPTS, exchanges: [...SCRIPTS.exchanges, "surrogates"] },
  },
  {},
  async (session) => {
    const scripts = new Scripts(session);
    const document = new ServerDocument(session, "file:///surrogates");
    const units = (...values: number[]): Action => ({ case: "sayUnits", value: { units: values } });

    const pair = scripts.write(document, [
      units(0x61, HIGH),
      GATE,
      units(LOW, 0x62),
      units(HIGH),
      units(LOW),
    ])();
    await scripts.started("DOC-3", "a request", pair);
    // A round trip gives a server the chance to send the half too soon.
    await expectRefusal(session);
    await scripts.release(pair);
    await expectEnd(session, "CMP-13", "a result with split pairs", pair.channel, "OK");
    expectEqual("CMP-13", "the result", pair.chunks.text, "a😀b😀");

    const lone = scripts.write(document, [units(LOW, 0x61, HIGH, 0x62), units(HIGH)])();
    await expectEnd(session, "TXT-4", "a result with lone halves", lone.channel, "OK");
    expectEqual("TXT-4", "the result", lone.chunks.text, "\ufffda\ufffdb\ufffd");
  },
);

/** Makes a check on a spare server, whose one worker `use` can keep busy. */
function onQueue(
  about: Pick<Check<ServerStage>, "id" | "summary" | "rules">,
  use: (session: ServerSession, scripts: Scripts) => Promise<void>,
) {
  const needs = { ...SCRIPTS, exchanges: [...SCRIPTS.exchanges, "spare"] };
  return fixed<ServerStage>({ ...about, needs }, (stage) =>
    withSpare(stage, (spare) => withServer(spare, {}, (session) => use(session, new Scripts(session)))),
  );
}

/** A barrier after which the server has the requests so far, and all but the first are in its queue. */
async function expectQueued(session: ServerSession, scripts: Scripts): Promise<void> {
  await expectRefusal(session);
  await adapterOf(session.stage).ask({ case: "sync", value: {} });
  if (scripts.gated.length > 1) {
    throw new HarnessError("The adapter's spare server runs more than one completion at a time");
  }
}

const queue = onQueue(
  {
    id: "queue",
    summary: "Queued work that is cancelled or goes stale never starts",
    rules: ["CMP-9", "CMP-4"],
  },
  async (session, scripts) => {
    const [document, moving] = [
      new ServerDocument(session, "file:///queue"),
      new ServerDocument(session, "file:///moving"),
    ];
    const [first, second, last] = [
      scripts.write(document, [GATE]),
      scripts.write(document, [GATE]),
      scripts.write(document, [GATE]),
    ];
    const busy = first();
    await scripts.started("DOC-3", "a request", busy);
    const [cancelled, stale] = [second(), scripts.write(moving, [GATE])()];
    const behind = last();
    await expectQueued(session, scripts);
    cancelled.channel.cancel();
    await expectEnd(session, "CAN-5", "a cancelled request in the queue", cancelled.channel, "CANCELLED");
    moving.edit({ start: 0, end: 0, text: "x" });
    await expectEnd(session, "CMP-4", "a queued request whose version has passed", stale.channel, "STALE");
    for (const run of [cancelled, stale, busy]) {
      await scripts.release(run);
    }
    await scripts.started("CMP-3", "the next request in the queue", behind);
    for (const [rule, run] of [
      ["CMP-9", cancelled],
      ["CMP-4", stale],
    ] as const) {
      if (scripts.gated.includes(run.name)) {
        throw new Violation(
          rule,
          `a request that ended as ${run.channel.code} in the queue never to start`,
          "its script ran",
        );
      }
    }
  },
);

const priorities = onQueue(
  {
    id: "priorities",
    summary: "Interactive requests leave the queue first, and equals in order",
    rules: ["CMP-8"],
  },
  async (session, scripts) => {
    const document = new ServerDocument(session, "file:///priorities");
    const order = [
      Priority.INTERACTIVE,
      Priority.BACKGROUND,
      Priority.INTERACTIVE,
      Priority.BACKGROUND,
      Priority.UNSPECIFIED,
    ];
    const requests = order.map((priority) => ({ priority, request: scripts.write(document, [GATE]) }));
    const runs: Run[] = [];
    for (const { priority, request } of requests) {
      const run = request({ priority });
      await (runs.push(run) === 1
        ? scripts.started("DOC-3", "a request", run)
        : expectQueued(session, scripts));
    }
    for (const run of runs.toReversed()) {
      await scripts.release(run);
    }
    const starts = () => scripts.gated.map((name) => runs.findIndex((run) => run.name === name));
    await session.watch.until(
      "CMP-3",
      "every queued request to start",
      () => starts().length === runs.length,
    );
    expectEqual(
      "CMP-8",
      "the order of starts, where requests 1 and 3 are in the background,",
      starts(),
      [0, 2, 4, 1, 3],
    );
  },
);

export const completionChecks: readonly Check<ServerStage>[] = [
  oneResult,
  earlyCancel,
  unfinished,
  waiting,
  surrogates,
  queue,
  priorities,
];
