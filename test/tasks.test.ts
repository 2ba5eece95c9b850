import { once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { barrier, CARRIERS, journal, pair, startClient, startServer } from "./pair.js";

const tool = (name, run, more = {}) => ({
  name,
  description: name,
  inputSchema: { type: "object" },
  run,
  ...more,
});
const free = (name, run) => tool(name, run, { needsApproval: false });
const aborted = (signal) => (signal.aborted ? Promise.resolve() : once(signal, "abort"));
const untilStopped = (signal) => aborted(signal).then(() => Promise.reject(signal.reason));

async function collect(events) {
  const seen = [];
  for await (const event of events) seen.push(event);
  return seen;
}

describe.each(CARRIERS)("on %s", (carrier) => {
  test("a task's plan, text, tool call and validation arrive in the order in which they happened", async () => {
    async function task({ prompt, turns, tools, say, plan, validated }) {
      await plan(["look"]);
      await say([prompt, turns[0].answer]);
      const heard = [];
      const options = { onStage: (stage) => heard.push(stage), onOutput: (text) => heard.push(text) };
      const { text } = await tools.call(tools.offered[0].name, { path: "a" }, options);
      await validated({ passed: false, check: "make", output: text });
      await plan(["fix"]);
      await say(heard.join());
    }
    const read = free("read", async ({ path }, { output }) => {
      await output("reading");
      return `text of ${path}`;
    });
    const { client } = await pair({ task }, { carriers: [carrier], tools: [read] });
    expect(await collect(client.task("hi", { turns: [{ prompt: "p", answer: "earlier" }] }))).toMatchObject([
      { type: "plan", revision: 1, steps: ["look"] },
      { type: "text", text: "hi" },
      { type: "text", text: "earlier" },
      { type: "tool", stage: "pending", call: { name: "read", input: { path: "a" } } },
      { stage: "running" },
      { stage: "output", text: "reading" },
      { stage: "done", outcome: "success", text: "text of a" },
      { type: "validation", passed: false, check: "make", output: "text of a" },
      { type: "plan", revision: 2 },
      { type: "text", text: "pending,running,reading" },
    ]);
  });

  test("50 tool calls run at once, and one cancel ends them all", async () => {
    const signals = [];
    const outcomes = barrier();
    const abort = new AbortController();
    const wait = free("wait", (_input, { signal }) => {
      if (signals.push(signal) === 50) abort.abort(new Error("stop"));
      return untilStopped(signal);
    });
    const task = async ({ tools }) =>
      outcomes.resolve(await Promise.all(Array.from({ length: 50 }, () => tools.call("wait", {}))));
    const { client } = await pair({ task }, { carriers: [carrier], tools: [wait] });
    await expect(collect(client.task("go", { signal: abort.signal }))).rejects.toThrow("stop");
    expect(signals.filter((signal) => signal.aborted)).toHaveLength(50);
    expect((await outcomes).map(({ outcome }) => outcome)).toEqual(Array(50).fill("cancelled"));
  });
});

test("each way that a call can go wrong has its outcome", async () => {
  const ran = [];
  const results = [];
  const tools = [
    tool("write", ({ path }) => String(ran.push(path))),
    free("broken", () => Promise.reject(new Error("no such file"))),
    free("slow", (_input, { signal }) => untilStopped(signal)),
    free("wordy", () => "x".repeat(5000)),
  ];
  async function task({ tools: { call } }) {
    results.push(
      await call("write", { path: "yes" }),
      await call("write", { path: "no" }),
      await call("write", []),
    );
    results.push(
      await call("absent", {}),
      await call("broken", {}),
      await call("slow", {}, { timeoutMs: 1 }),
    );
    results.push(await call("wordy", {}));
  }
  const approve = ({ input }) => input.path === "yes";
  const { client } = await pair({ task, limits: { maxMessageBytes: 4000 } }, { tools, approve });
  await collect(client.task("go"));
  expect(results.map(({ outcome, text }) => `${outcome}: ${text}`)).toEqual([
    "success: 1",
    "denied: write was not approved",
    "failure: the arguments are not a JSON object",
    'failure: there is no tool named "absent"',
    "failure: no such file",
    "failure: the tool was stopped at its deadline of 1 ms",
    expect.stringMatching(/^success: the tool's answer cannot be sent/),
  ]);
  await collect(client.task("go", { approve: undefined }));
  expect([results[7].outcome, ran]).toEqual(["denied", ["yes"]]);
});

test("a tool that is approved after its task was cancelled never starts, and the next task sees nothing of it", async () => {
  const [asked, answer] = [barrier(), barrier()];
  const ran = [];
  const approve = () => {
    asked.resolve();
    return answer;
  };
  const task = async ({ prompt, tools, say }) => {
    if (prompt === "old") await tools.call("write", {});
    await say(prompt);
  };
  const { client } = await pair({ task }, { tools: [tool("write", () => String(ran.push(1)))], approve });
  for await (const event of client.task("old")) {
    await asked;
    if (event.stage === "pending") break;
  }
  answer.resolve(true);
  expect(await collect(client.task("new"))).toEqual([{ type: "text", text: "new" }]);
  expect(ran).toEqual([]);
});

test("after a jump of the clock, a tool does not start if the server has meanwhile lost the session", async () => {
  const ran = [];
  const { url, server } = await startServer({ task: ({ tools }) => tools.call("write", {}) });
  const approve = () => {
    const later = Date.now() + 3_600_000;
    const clock = vi.spyOn(Date, "now").mockReturnValue(later);
    onTestFinished(() => clock.mockRestore());
    void server.close();
    return true;
  };
  const { client } = await startClient(url, { tools: [tool("write", () => String(ran.push(1)))], approve });
  await expect(collect(client.task("go"))).rejects.toMatchObject({ code: "unavailable" });
  expect(ran).toEqual([]);
});

test("calls that are still open when the task ends are cancelled", async () => {
  const started = barrier();
  const wait = free("wait", (_input, { signal }) => {
    started.resolve(signal);
    return untilStopped(signal);
  });
  const task = async ({ tools }) => {
    void tools.call("wait", {});
    await started;
  };
  const { client } = await pair({ task }, { tools: [wait] });
  await collect(client.task("go"));
  expect((await started).aborted).toBe(true);
});

test("when the editor goes away, the agent learns that a call's outcome is unknown", async () => {
  const result = barrier();
  const running = barrier();
  const wait = free("wait", (_input, { signal }) => untilStopped(signal));
  const task = async ({ tools }) =>
    result.resolve(
      await tools.call("wait", {}, { onStage: (stage) => stage === "running" && running.resolve() }),
    );
  const { client } = await pair({ task }, { tools: [wait] });
  const failed = expect(collect(client.task("go"))).rejects.toMatchObject({ code: "closed" });
  await running;
  await client.close();
  await failed;
  expect((await result).outcome).toBe("unknown");
});

test("diffs are sent again across a lost session, in order, and a bad one is refused", async () => {
  const appended = journal();
  const stalled = { append: (_key, diffs) => new Promise(() => diffs.forEach(appended.add)) };
  const first = await startServer({ diffs: stalled });
  const { client } = await startClient(first.url);
  const diff = (path, hunks = "@@ -0,0 +1 @@\n+x\n") => ({ kind: "create", path, hunks });
  const versions = Promise.all(["a", "b"].map((path) => client.recordDiff("w", diff(path))));
  await appended.until(({ path }) => path === "a");
  await first.server.close();
  const later = client.recordDiff("w", diff("c"));
  const log = [];
  const append = async (key, diffs) => diffs.map((entry) => log.push({ ...key, ...entry }));
  await startServer({ diffs: { append } }, { port: Number(new URL(first.url).port) });
  expect([await versions, await later]).toEqual([[1, 2], 3]);
  expect(log.map(({ path }) => path)).toEqual(["a", "b", "c"]);
  expect(log[0]).toMatchObject({ principal: "owner", workspace: "w", id: appended.items[0].id });
  for (const bad of [
    diff("../x"),
    diff("/x"),
    diff("x", "@@ -0,0 +1 @@\n+x\n--- a/y\n+++ b/y\n"),
    diff("x", "x\n"),
  ]) {
    await expect(client.recordDiff("w", bad)).rejects.toMatchObject({ code: "invalid_argument" });
  }
});
