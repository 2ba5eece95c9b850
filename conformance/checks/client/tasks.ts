import type { MessageInitShape } from "@bufbuild/protobuf";
import { Code } from "../../../gen/towline/v1/status_pb.js";
import { TaskRequestSchema, TaskResponseSchema } from "../../../gen/towline/v1/task_pb.js";
import { Application, type Exchange, messagesOf } from "../../oracle/client-application.js";
import { FIRST_TEXT } from "../../oracle/text.js";
import { expectEqual } from "../../watch.js";
import { expectRefusal, harmless } from "../barriers.js";
import { lostSession } from "./lost-session.js";
import { onSession } from "./on-session.js";

const needs = { exchanges: ["task"] };

const RESPONSES = [
  { case: "plan", value: { revision: 1, steps: ["read", "edit"] } },
  { case: "text", value: { first: 0, text: "\ufeffone😀", lengths: [4, 2] } },
  { case: undefined },
  { case: "text", value: { first: 2, text: "\r\n" } },
  { case: "validation", value: { passed: true, check: "test", output: "ok" } },
  { case: "plan", value: { revision: 2, steps: ["finish"] } },
  { case: "text", value: { first: 3, text: "two" } },
] satisfies NonNullable<MessageInitShape<typeof TaskResponseSchema>["body"]>[];

const STORY = "[plan 1: read,edit]\ufeffone😀\r\n[validation true: test,ok][plan 2: finish]two";

/** What the application has got of a task, as one text, since chunk boundaries carry no meaning. */
function storyOf({ events }: Application, { request }: Exchange): string {
  return events
    .map((event) => {
      const body =
        event.case === "task" && event.value.request === request ? event.value.event?.body : undefined;
      switch (body?.case) {
        case "plan":
          return `[plan ${body.value.revision}: ${body.value.steps}]`;
        case "validation":
          return `[validation ${body.value.passed}: ${body.value.check},${body.value.output}]`;
        default:
          return body?.value?.text ?? "";
      }
    })
    .join("");
}

const tasks = onSession(
  {
    id: "tasks",
    summary: "A task's events arrive in order, it is done only with OK, and a cancel stops it at once",
    rules: ["TSK-3", "CAN-1", "CAN-2", "TXT-2", "VER-3"],
    needs,
    everywhere: true,
  },
  async (session) => {
    const { peer, watch, ask } = session;
    const application = new Application(session);
    const done = await application.open("task", FIRST_TEXT);
    expectEqual("TXT-2", "the prompt", messagesOf(done.channel, TaskRequestSchema)[0]?.prompt, FIRST_TEXT);
    peer.faults.arm("reorder");
    for (const body of RESPONSES) {
      done.channel.send(TaskResponseSchema, { body });
    }
    done.channel.end(Code.OK);
    await application.expectResult("TSK-3", "a task that ended with OK", done.request, "");
    expectEqual("TSK-3", "the task's events", storyOf(application, done), STORY);

    const failed = await application.open("task", "fails");
    failed.channel.end(Code.UNAVAILABLE);
    await application.expectNoResult("TSK-3", "a task that ended with UNAVAILABLE", failed.request);

    const cancelled = await application.open("task", "is cancelled");
    await ask({ case: "cancel", value: { request: cancelled.request } });
    cancelled.channel.send(TaskResponseSchema, { body: { case: "text", value: { text: "late" } } });
    await application.expectNoResult("CAN-1", "a cancelled task", cancelled.request);
    await watch.until("CAN-2", "a cancel of the task", () => peer.cancels.has(cancelled.channel.id));
    await expectRefusal(session);
    await ask({ case: "sync", value: {} });
    expectEqual("CAN-1", "the events after a cancel", storyOf(application, cancelled), "");
  },
);

const draining = onSession(
  { id: "draining", summary: "A task runs to its end on a server that drains", rules: ["DRN-5"], needs },
  async (session) => {
    const { host, peer } = session;
    const application = new Application(session);
    const { request, channel } = await application.open("task", "outlasts the signal");
    host.succeed();
    peer.says = (batch) => ({ ...batch, draining: true });
    await harmless("DRN-5", "the draining signal", () => expectRefusal(session, "DRN-5"));
    peer.mayClose = true;
    channel.end(Code.OK);
    await application.expectResult("DRN-5", "a task that ended with OK", request, "");
  },
);

export const taskChecks = [tasks, lostSession("task", "TSK-3"), draining];
