import { setTimeout as delay } from "node:timers/promises";
import { Code } from "../../../gen/towline/v1/status_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { ServerDocument } from "../../oracle/server-document.js";
import { adapterOf, GATE, Scripts } from "../../oracle/server-scripts.js";
import { withServer } from "../../oracle/server-session.js";
import { withSpare } from "../../oracle/server-spare.js";
import { Connections } from "../../peer/connections.js";
import { routesOf } from "../../peer/routes.js";
import { expectEqual, Inconclusive, quote, Violation } from "../../watch.js";
import { expectRefusal } from "../barriers.js";
import { type Check, fixed } from "../check.js";
import { type Calls, failureOf, onCalls, opening, withCalls } from "./calls.js";
import { closeSession, onSession, SCRIPTS } from "./sessions.js";

/** Windows to try in turn, since a busy machine may keep the suite itself away for too long. */
const WINDOWS_MS = [800, 3000, 9000];
const UNKNOWN_CODE: number = 4000;

/**
 * Stays away twice, for more than the window in all. The server heard a request after it was sent, and judged the
 * next before its reply came, so a loss within those two moments is a failure on any machine.
 */
async function survivesAbsence(calls: Calls): Promise<boolean> {
  const { resumeWindowMs } = calls.opened.terms.timers;
  let heardAfter = performance.now();
  if ((await calls.append(opening(1))) !== 1) {
    return false;
  }
  for (let absence = 0; absence < 2; absence++) {
    await delay(0.6 * resumeWindowMs);
    const sentAt = performance.now();
    const reply = await calls.append({});
    const awayMs = Math.ceil(performance.now() - heardAfter);
    if (reply !== 1 && awayMs < resumeWindowMs) {
      throw new Violation(
        "SES-17",
        `the session to be kept for ${resumeWindowMs} ms`,
        `${reply} within ${awayMs} ms`,
      );
    }
    if (reply !== 1) {
      return false;
    }
    heardAfter = sentAt;
  }
  return true;
}

const resumeWindow = fixed<ServerStage>(
  { id: "resume-window", summary: "A session is kept for its window after each request", rules: ["SES-17"] },
  async (stage) => {
    for (const resumeWindowMs of WINDOWS_MS) {
      if (await withCalls(stage, { timers: { resumeWindowMs } }, "SES-17", survivesAbsence)) {
        return;
      }
    }
    throw new Inconclusive();
  },
);

const reconnect = fixed<ServerStage>(
  {
    id: "reconnect",
    summary: "A connection that is cut or ends cleanly leaves the session alive",
    rules: ["SES-16"],
  },
  async (stage) => {
    for (const route of routesOf(stage.carriers)) {
      await withServer(stage, { route }, async (session) => {
        for (const fault of ["cut", "hang-up"] as const) {
          await expectRefusal(session, "SES-16");
          session.peer.faults.arm(fault);
          await expectRefusal(session, "SES-16");
        }
      });
    }
  },
);

const closing = fixed<ServerStage>(
  {
    id: "closing",
    summary: "A close ends the session, even with an unknown code or none",
    rules: ["SES-20", "LIM-7"],
  },
  async (stage) => {
    for (const [rule, code] of [
      ["SES-20", Code.OK],
      ["LIM-7", UNKNOWN_CODE],
      ["LIM-7", Code.UNSPECIFIED],
    ] as const) {
      await withCalls(stage, {}, rule, async (calls) => {
        await calls.append({ close: { code } });
        const reply = await calls.append(opening(1));
        if (typeof reply === "number") {
          throw new Violation(rule, `no session after a close with code ${code}`, `ack ${reply}`);
        }
      });
    }
  },
);

const closeReason = onCalls(
  { id: "close-reason", summary: "The request that ends a session is told why", rules: ["SES-21"] },
  {},
  async (calls) =>
    expectEqual(
      "SES-21",
      "the reply to an impossible ack",
      await calls.append({ ack: 1000 }),
      "PROTOCOL_ERROR",
    ),
);

const closeStopsWork = onSession(
  {
    id: "closed-session",
    summary: "A close stops the session's producers",
    rules: ["SES-20"],
    needs: SCRIPTS,
  },
  {},
  async (session) => {
    const scripts = new Scripts(session);
    const run = scripts.write(new ServerDocument(session, "file:///closed"), [GATE])();
    try {
      await scripts.started("DOC-3", "a request", run);
      closeSession(session);
      await session.watch.until("SES-20", "the producer to stop", () => scripts.stopped.has(run.name));
    } finally {
      await scripts.release(run);
    }
  },
);

/** The session has a run at a gate, so the server may not close it for being idle. */
const draining = fixed<ServerStage>(
  {
    id: "draining",
    summary: "A draining server says so, refuses new sessions, and finishes what is open",
    rules: ["DRN-1", "DRN-2"],
    needs: { ...SCRIPTS, exchanges: [...SCRIPTS.exchanges, "spare"] },
  },
  (stage) =>
    withSpare(stage, (spare) =>
      withServer(spare, {}, async (session) => {
        const { peer, watch } = session;
        const scripts = new Scripts(session);
        const run = scripts.write(new ServerDocument(session, "file:///draining"), [GATE])();
        await scripts.started("DOC-3", "a request", run);
        let told = false;
        peer.mayClose = true;
        peer.hears = (batch) => {
          told ||= batch.draining;
          return batch;
        };
        await adapterOf(stage).ask({ case: "stopSpare", value: { drain: true } });
        await watch.until("DRN-1", "draining on the downlink", () => told || peer.closed);
        expectEqual("DRN-1", "draining ahead of any close", told, true);
        const connections = new Connections(spare.endpoint);
        const failure = await failureOf(
          connections.unary.open({ versions: [1] }, { timeoutMs: stage.patienceMs }),
        );
        connections.close();
        expectEqual("DRN-2", "the error of Open", failure, "Unavailable");
        await scripts.release(run);
        await watch.until("DRN-2", "open work to end", () => run.channel.code ?? peer.closed);
        if (run.channel.code !== "OK") {
          throw new Violation("DRN-2", "open work to be finished", quote(run.channel.code ?? "a close"));
        }
      }),
    ),
);

export const lifetimeChecks: readonly Check<ServerStage>[] = [
  reconnect,
  resumeWindow,
  closing,
  closeReason,
  closeStopsWork,
  draining,
];
