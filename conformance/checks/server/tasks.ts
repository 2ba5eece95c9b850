import { Code } from "../../../gen/towline/v1/status_pb.js";
import {
  Outcome,
  ToolRequestSchema,
  ToolResponseSchema,
  ToolStage,
} from "../../../gen/towline/v1/tool_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { type Action, GATE, type Run, Scripts, say } from "../../oracle/server-scripts.js";
import type { ServerSession } from "../../oracle/server-session.js";
import type { PeerChannel } from "../../peer/channel.js";
import { expectEqual, Violation } from "../../watch.js";
import { expectEnd, expectRefusal } from "../barriers.js";
import type { Check } from "../check.js";
import { closeSession, expectEndIfAllowed, onSession } from "./sessions.js";

const TASKS = { exchanges: ["task"], adapter: true };
const TOOLS = { exchanges: ["task", "tool"], adapter: true };
const OFFERS_TOOLS = { kinds: ["tool"] };
const UNKNOWN_CODE: number = 4000;

function call(value: string): Action {
  return { case: "call", value };
}

/** The channel of a run's call of one tool, once its request has come. */
function requested({ peer, watch }: ServerSession, run: Run, name: string): Promise<PeerChannel> {
  return watch.until("CHN-12", `the call of ${name}`, () =>
    peer.accepted("tool").find((channel) => {
      const request = channel.messages[0] && channel.read(ToolRequestSchema, channel.messages[0]);
      return request?.name === name && request.task === run.channel.id;
    }),
  );
}

async function expectOutcome(
  { watch }: ServerSession,
  scripts: Scripts,
  rule: string,
  name: string,
  outcome: Outcome,
): Promise<void> {
  const called = await watch.until(rule, `an outcome of the call of ${name}`, () =>
    scripts.called.find((one) => one.name === name),
  );
  expectEqual(rule, `the outcome of the call of ${name}`, Outcome[called.outcome], Outcome[outcome]);
}

function answer(channel: PeerChannel, outcome: Outcome): void {
  channel.send(ToolResponseSchema, { body: { case: "stage", value: ToolStage.PENDING } });
  channel.send(ToolResponseSchema, { body: { case: "result", value: { outcome } } });
  channel.end(Code.OK);
}

const emptyTask = onSession(
  {
    id: "empty-task",
    summary: "A task that is finished before its request is refused",
    rules: ["TSK-1"],
    needs: { exchanges: ["task"] },
  },
  {},
  async (session) => {
    const channel = session.peer.open("task");
    channel.finish();
    await expectEndIfAllowed(session, "TSK-1", "a task without a request", channel, "INVALID_ARGUMENT");
  },
);

const taskStream = onSession(
  {
    id: "task-stream",
    summary: "A task runs without finish, numbers its text and plans, and stops at a cancel",
    rules: ["TSK-1", "TSK-2", "CHN-7", "CAN-4", "CAN-5"],
    needs: TASKS,
  },
  {},
  async (session) => {
    const scripts = new Scripts(session);
    const plan = (value: string): Action => ({ case: "plan", value });
    const run = scripts.task([plan("a"), say("\ufeff😀"), say("\r"), GATE, plan("b"), say("\n")]);
    await scripts.started("TSK-1", "a task without finish", run);
    await scripts.release(run);
    await expectEnd(session, "CHN-7", "a task that is done", run.channel, "OK");
    expectEqual(
      "CHN-7",
      "the task's text and plans",
      [run.chunks.text, ...run.plans],
      ["\ufeff😀\r\n", "a", "b"],
    );

    const doomed = scripts.task([GATE]);
    await scripts.started("TSK-1", "a task without finish", doomed);
    doomed.channel.cancel();
    await expectEnd(session, "CAN-5", "a cancelled task", doomed.channel, "CANCELLED");
    await session.watch.until("CAN-4", "a cancelled task to stop", () => scripts.stopped.has(doomed.name));
  },
);

/** The rule, the tool's name, how the editor answers, and what the agent has to make of that. */
const ANSWERS: readonly (readonly [string, string, (channel: PeerChannel) => void, Outcome])[] = [
  ["CHN-10", "succeeds", (channel) => answer(channel, Outcome.SUCCESS), Outcome.SUCCESS],
  ["CHN-10", "is_denied", (channel) => answer(channel, Outcome.DENIED), Outcome.DENIED],
  ["TOL-8", "has_no_result", (channel) => channel.end(Code.OK), Outcome.UNKNOWN],
  ["TOL-8", "breaks", (channel) => channel.end(Code.INTERNAL), Outcome.UNKNOWN],
  ["LIM-7", "has_an_unknown_code", (channel) => channel.end(UNKNOWN_CODE), Outcome.UNKNOWN],
];

const toolOutcomes = onSession(
  {
    id: "tool-outcomes",
    summary: "Each tool call has a channel of its own, and one that ends without a result is unknown",
    rules: ["TOL-8", "CHN-1", "CHN-2", "CHN-5", "CHN-9", "CHN-10", "LIM-7"],
    needs: TOOLS,
  },
  OFFERS_TOOLS,
  async (session) => {
    const { peer, watch } = session;
    const scripts = new Scripts(session);
    const run = scripts.task([
      ...ANSWERS.map(([, name]) => call(name)),
      call("is_garbled"),
      call("is_cut_off"),
      GATE,
    ]);
    for (const [rule, name, respond, outcome] of ANSWERS) {
      respond(await requested(session, run, name));
      await expectOutcome(session, scripts, rule, name, outcome);
    }
    const garbled = await requested(session, run, "is_garbled");
    garbled.sendBytes(Buffer.alloc(9, 0xff));
    await watch.until("CHN-9", "a cancel of a call whose answer cannot be decoded", () =>
      peer.cancels.has(garbled.id),
    );
    garbled.end(Code.CANCELLED);

    await requested(session, run, "is_cut_off");
    closeSession(session);
    const { outcome } = await watch.until("TOL-8", "an outcome of a call whose session has ended", () =>
      scripts.called.find(({ name }) => name === "is_cut_off"),
    );
    // The close also stops the task, and a server may cancel the task's calls first.
    if (outcome !== Outcome.CANCELLED) {
      await expectOutcome(session, scripts, "TOL-8", "is_cut_off", Outcome.UNKNOWN);
    }
  },
);

const toolCancel = onSession(
  {
    id: "tool-cancel",
    summary: "A cancelled tool call settles without the editor, and its cancel is repeated",
    rules: ["CAN-1", "CAN-2"],
    needs: TOOLS,
  },
  OFFERS_TOOLS,
  async (session) => {
    const { peer, watch } = session;
    const scripts = new Scripts(session);
    const run = scripts.task([call("is_cancelled"), GATE, { case: "cancelCalls", value: {} }, GATE]);
    const channel = await requested(session, run, "is_cancelled");
    let cancels = 0;
    peer.hears = (batch) => {
      cancels += Number(batch.cancels.includes(channel.id));
      return batch;
    };
    await scripts.release(run);
    await expectOutcome(session, scripts, "CAN-1", "is_cancelled", Outcome.CANCELLED);
    await watch.until("CAN-2", "the cancel, again and again", () => cancels > 2);
    answer(channel, Outcome.SUCCESS);
    await scripts.release(run, 2);
    await expectEnd(session, "CHN-7", "a task that is done", run.channel, "OK");
    expectEqual("CAN-1", "the number of outcomes of a cancelled call", scripts.called.length, 1);
  },
);

const orphans = onSession(
  {
    id: "orphaned-calls",
    summary: "A task that ends or is cancelled cancels its open tool calls",
    rules: ["TSK-4"],
    needs: TOOLS,
  },
  OFFERS_TOOLS,
  async (session) => {
    const { peer, watch } = session;
    const scripts = new Scripts(session);
    for (const fate of ["has ended", "was cancelled"]) {
      const run = scripts.task([call("is_orphaned"), GATE]);
      const channel = await requested(session, run, "is_orphaned");
      await (fate === "has ended" ? scripts.release(run) : run.channel.cancel());
      await watch.until("TSK-4", `a cancel of a call whose task ${fate}`, () => peer.cancels.has(channel.id));
      channel.end(Code.CANCELLED);
    }
  },
);

const channelLimit = onSession(
  {
    id: "tool-limit",
    summary: "No more tool calls are open than max_channels allows",
    rules: ["LIM-1"],
    needs: TOOLS,
  },
  { ...OFFERS_TOOLS, limits: { maxChannels: 4 } },
  async (session) => {
    const { peer } = session;
    const { maxChannels } = peer.terms.limits;
    const scripts = new Scripts(session);
    const run = scripts.task([...Array(maxChannels + 2).fill(call("waits")), GATE]);
    await scripts.started("TSK-1", "a task without finish", run);
    await requested(session, run, "waits");
    await expectRefusal(session);
    if (peer.accepted("tool").length > maxChannels) {
      throw new Violation("LIM-1", `at most ${maxChannels} open channels`, `${peer.accepted("tool").length}`);
    }
  },
);

export const taskChecks: readonly Check<ServerStage>[] = [
  emptyTask,
  taskStream,
  toolOutcomes,
  toolCancel,
  orphans,
  channelLimit,
];
