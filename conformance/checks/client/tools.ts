import { CallStage } from "../../../gen/towline/conformance/v1/client_pb.js";
import { Code } from "../../../gen/towline/v1/status_pb.js";
import { Application, type Exchange } from "../../oracle/client-application.js";
import { ClientCall, TOOL } from "../../oracle/client-call.js";
import { expectEqual } from "../../watch.js";
import { expectEnd, harmless } from "../barriers.js";
import { GARBAGE } from "./channels.js";
import { type ClientCheck, onSession } from "./on-session.js";

/** A check that starts with a live task that offers one tool. */
function inTask(
  about: Omit<ClientCheck, "run">,
  use: (application: Application, task: Exchange) => Promise<void>,
): ClientCheck {
  return onSession({ ...about, needs: { exchanges: ["task", "tool"] } }, async (session) => {
    const application = new Application(session);
    await use(application, await application.open("task", "calls tools", [TOOL]));
  });
}

const toolResults = inTask(
  {
    id: "tool-results",
    summary: "A tool runs once, although its request is repeated, its result is lost or it fails",
    rules: ["TOL-1", "TOL-4", "CHN-7"],
    everywhere: true,
  },
  async (application, task) => {
    const { faults } = application.session.peer;
    faults.arm("repeat");
    const good = new ClientCall(application, task);
    await good.start();
    faults.arm("lose-received");
    faults.arm("cut");
    await good.end("done 😀");
    const result = await good.result("TOL-1", "a call whose result was lost", 1);
    expectEqual("TOL-4", "the result", result, { outcome: "SUCCESS", text: "done 😀" });

    const bad = new ClientCall(application, task);
    await bad.start();
    await bad.end("broken", true);
    const { outcome } = await bad.result("TOL-1", "a call that failed", 1);
    expectEqual("TOL-4", "the outcome of a tool that failed", outcome, "FAILURE");
  },
);

/** The user approves if asked, so only the client itself can keep the tool from starting. */
async function expectUnstarted(application: Application, call: ClientCall, what: string): Promise<void> {
  const moved = () => call.channel.code ?? call.count(CallStage.ASKED) + call.count(CallStage.STARTED) > 0;
  await application.session.watch.until("TOL-4", `an answer to ${what}`, moved);
  await call.decide(true);
  await call.result("TOL-2", what, 0);
}

const toolRefusals = inTask(
  {
    id: "tool-refusals",
    summary: "No tool starts that was refused or not offered, or whose task is over",
    rules: ["TOL-2", "TOL-4", "TOL-6", "CHN-9"],
  },
  async (application, task) => {
    const { session } = application;
    const refused = new ClientCall(application, task);
    await refused.asked();
    await refused.decide(false);
    const { outcome } = await refused.result("TOL-6", "a call that the user refused", 0);
    expectEqual("TOL-6", "the outcome of a refused call", outcome, "DENIED");

    const bare = await application.open("task", "offers nothing");
    await expectUnstarted(application, new ClientCall(application, bare), "a call in a task without tools");
    const misnamed = new ClientCall(application, task, { name: "other" });
    await expectUnstarted(application, misnamed, "a call of a tool that was not offered");

    const garbled = session.peer.open("tool");
    garbled.sendBytes(GARBAGE);
    await harmless("CHN-9", "a request that cannot be decoded", () =>
      expectEnd(session, "CHN-9", "a call that cannot be decoded", garbled, "INVALID_ARGUMENT"),
    );

    const overtaken = new ClientCall(application, task);
    await overtaken.asked();
    task.channel.end(Code.OK);
    await application.expectResult("TSK-3", "a task that ended with OK", task.request, "");
    await expectUnstarted(application, overtaken, "a call that was approved after its task ended");
    await expectUnstarted(application, new ClientCall(application, task), "a call after its task ended");
  },
);

const toolCancels = inTask(
  {
    id: "tool-cancels",
    summary: "A cancel stops a tool, or keeps it from starting, and ends the call without waiting for it",
    rules: ["CAN-4", "CAN-5", "CAN-6"],
  },
  async (application, task) => {
    const { session } = application;
    const running = new ClientCall(application, task);
    await running.start();
    running.channel.cancel();
    await running.reaches(CallStage.TOLD_TO_STOP, "CAN-4", "the tool of a cancelled call to be told to stop");
    await expectEnd(session, "CAN-5", "a cancelled call whose tool runs on", running.channel, "CANCELLED");
    await running.end("too late");

    // Only the batches that hold the open have the cancel, and signals act ahead of frames (SES-14).
    const early = new ClientCall(application, task);
    const { id } = early.channel;
    early.channel.cancel();
    session.peer.says = (batch) => {
      const opens = batch.frames.some(({ channel, body }) => channel === id && body.case === "open");
      return opens ? batch : { ...batch, cancels: [] };
    };
    await session.watch.until(
      "CAN-6",
      "an end to the call",
      () => early.channel.code ?? early.count(CallStage.ASKED) > 0,
    );
    expectEqual(
      "CAN-6",
      "the questions about a call that was cancelled early",
      early.count(CallStage.ASKED),
      0,
    );
    const code = await early.ended("CAN-6", "a call whose cancel came first", 0);
    expectEqual("CAN-6", "the end of a call whose cancel came first", code, "CANCELLED");
  },
);

const toolStops = inTask(
  {
    id: "tool-stops",
    summary: "A running tool is told to stop at its deadline, and when its task ends or is cancelled",
    rules: ["TOL-5", "TOL-4"],
  },
  async (application, task) => {
    const other = await application.open("task", "is cancelled", [TOOL]);
    const causes = [
      { when: "at its deadline", task, timeoutMs: 50, cause: () => {} },
      { when: "when its task ends", task, cause: () => task.channel.end(Code.OK) },
      {
        when: "when its task is cancelled",
        task: other,
        cause: () => application.session.ask({ case: "cancel", value: { request: other.request } }),
      },
    ];
    for (const { when, task: owner, timeoutMs, cause } of causes) {
      const call = new ClientCall(application, owner, { timeoutMs });
      await call.start();
      await cause();
      await call.reaches(CallStage.TOLD_TO_STOP, "TOL-5", `the tool to be told to stop ${when}`);
      await call.end("stopped", true);
      await call.result("TOL-1", `a call that was stopped ${when}`, 1);
    }
  },
);

export const toolChecks = [toolResults, toolRefusals, toolCancels, toolStops];
