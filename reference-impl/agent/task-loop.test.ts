import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { event, modelStandIn, refusal, reply, stalled } from "../../test/model-stand-in.js";
import { barrier, pair } from "../../test/pair.js";
import { folder } from "../../test/workspace.js";
import { workspaceTools } from "../tools/index.js";
import { managerAgent, openAiModel, scriptedAgent } from "./index.js";

const tool = (name, run, needsApproval = false) => ({
  name,
  description: name,
  inputSchema: {},
  needsApproval,
  run,
});
const EDIT = ["edit", { path: "a.js" }];
const edit = tool("edit", () => "edited");

/** A `run_command` whose runs pass or fail in turn. */
function command(...passes) {
  const runs = [];
  const run = (input) => {
    runs.push(input.command);
    if (!passes[runs.length - 1]) throw new Error(`error ${runs.length}`);
    return "fine";
  };
  return { ...tool("run_command", run), runs };
}

async function perform(agent, options) {
  const { client } = await pair(agent);
  const events = [];
  let error;
  try {
    for await (const next of client.task("Fix it", options)) {
      events.push(next);
      options.onEvent?.(next);
    }
  } catch (thrown) {
    error = thrown;
  }
  const all = (type) => events.filter((next) => next.type === type);
  return {
    error,
    text: all("text")
      .map(({ text }) => text)
      .join(""),
    plans: all("plan").map(({ steps }) => steps),
    validations: all("validation"),
  };
}

async function run(answers, { check, maxSteps, ...options } = {}) {
  const { url, requests } = await modelStandIn(answers);
  const agent = managerAgent({ model: openAiModel({ url, model: "tiny" }), check, maxSteps });
  const result = await perform(agent, options);
  return { ...result, requests: requests.items, messages: requests.items.at(-1)?.body.messages };
}

test("it plans, acts, checks, and plans again when the check fails", async () => {
  const make = command(false, true);
  const plan = (step) => ["update_plan", { steps: [step] }];
  const answers = [
    reply("First", plan("one"), EDIT),
    reply("Done"),
    reply("", plan("two"), EDIT),
    reply("Fixed"),
  ];
  const { messages, ...result } = await run(answers, { check: "make", tools: [edit, make] });
  expect(result).toMatchObject({ error: undefined, text: "First\nDone\nFixed", plans: [["one"], ["two"]] });
  expect(result.validations).toMatchObject([
    { passed: false, check: "make", output: "error 1" },
    { passed: true, check: "make", output: "fine" },
  ]);
  expect(make.runs).toEqual(["make", "make"]);
  expect(messages.map(({ role }) => role).join()).toBe(
    "system,user,assistant,tool,tool,assistant,user,assistant,tool,tool",
  );
  expect(messages[4]).toEqual({ role: "tool", tool_call_id: "call_1", content: "edited" });
  expect(messages[6].content).toMatch(/`make` failed.*error 1/s);
});

test("a model that states no plan has its calls shown as one, again after a failed check", async () => {
  const answers = [
    reply("", EDIT),
    reply("", EDIT),
    reply(""),
    reply("", ["edit", { path: "b.js" }]),
    reply("ok"),
  ];
  const { error, plans } = await run(answers, { check: "make", tools: [edit, command(false, true)] });
  expect([error, ...plans]).toEqual([
    undefined,
    ["edit a.js", "check with make"],
    ["edit b.js", "check with make"],
  ]);
});

test("earlier turns come before the prompt", async () => {
  const { messages } = await run([reply("ok")], { turns: [{ prompt: "Who?", answer: "Ada" }] });
  expect(messages.slice(1).map(Object.values)).toEqual([
    ["user", "Who?"],
    ["assistant", "Ada"],
    ["user", "Fix it"],
  ]);
});

test("the calls of one reply run side by side, and are answered in order", async () => {
  const allStarted = barrier();
  let started = 0;
  const wait = tool("wait", async ({ n }) => {
    if (++started === 50) allStarted.resolve();
    await allStarted;
    return `${n}`;
  });
  const numbers = Array.from({ length: 100 }, (_, n) => n);
  const { messages } = await run([reply("", ...numbers.map((n) => ["wait", { n }])), reply("ok")], {
    tools: [wait],
  });
  expect(messages.slice(3)).toEqual(
    numbers.map((n) => ({ role: "tool", tool_call_id: `call_${n}`, content: `${n}` })),
  );
});

test("the model is told of bad calls and refusals, and the task goes on", async () => {
  const inputs = [];
  const tools = [tool("edit", (input) => `${inputs.push(input)}`), tool("guarded", expect.unreachable, true)];
  const calls = [
    ["edit", '{"path": "a'],
    ["edit", "[1]"],
    ["edti", {}],
    ["update_plan", { steps: "x" }],
    ["guarded", {}],
    ["edit", ""],
  ];
  const { error, messages } = await run([reply("", ...calls), reply("ok")], { tools });
  expect([error, inputs]).toEqual([undefined, [{}]]);
  const told = [/JSON object.*"path": "a/, /JSON object/, /no such tool.*edit/, /steps/, /denied/, /^1$/];
  expect(messages.slice(3).map(({ content }) => content)).toEqual(
    told.map((text) => expect.stringMatching(text)),
  );
  expect(messages[2].tool_calls[0].function.arguments).toBe("{}");
});

test("tools whose names a provider would refuse, or that clash, get other names", async () => {
  const names = ["a.b", "a_b", "update_plan", "x".repeat(70), "x".repeat(71)];
  const tools = names.map((name) => tool(name, () => name));
  const { requests } = await run([reply("ok")], { tools });
  const seen = requests[0].body.tools.map(({ function: { name } }) => name).slice(1);
  for (const name of seen) expect(name).toMatch(/^[\w-]{1,64}$/);
  const { messages } = await run([reply("", ...seen.map((name) => [name, {}])), reply("ok")], { tools });
  expect(messages.slice(3).map(({ content }) => content)).toEqual(names);
});

test("reaching the step limit is a failure", async () => {
  const answers = [reply("Done"), reply("", EDIT), reply("", EDIT), reply("Done")];
  const { error, requests } = await run(answers, {
    check: "make",
    maxSteps: 3,
    tools: [edit, command(false, true)],
  });
  expect(error).toMatchObject({
    code: "resource_exhausted",
    message: expect.stringMatching(/3 steps.*`make` failed/),
  });
  expect(requests).toHaveLength(3);
});

test("a model that only talks after a failed check fails the task, and the check is not run again", async () => {
  const make = command(false, true);
  const { error } = await run([reply("Done"), reply("Really"), reply("Truly")], {
    check: "make",
    tools: [make],
  });
  expect(error.message).toMatch(/`make` fails/);
  expect(make.runs).toHaveLength(1);
});

test("a check that cannot be run is no success", async () => {
  const denied = await run([reply("Done")], {
    check: "make",
    tools: [{ ...command(true), needsApproval: true }],
  });
  expect(denied).toMatchObject({ error: { code: "permission_denied" }, validations: [] });
  const absent = await run([reply("Done")], { check: "make", tools: [edit] });
  expect(absent).toMatchObject({
    error: { message: expect.stringMatching(/offer run_command/) },
    requests: [],
  });
});

test.each([
  [refusal(400, { error: { message: "the context is full" } }), /the context is full/],
  [[event({ content: "Half" }), event({}, "length")], /length limit/],
  [reply(" "), /empty/],
])("failure %# of the model reaches the user", async (answer, message) => {
  expect((await run([answer])).error.message).toMatch(message);
});

test("a model that falls silent after acting is asked once more, and the task is not done", async () => {
  const spoke = await run([reply("", EDIT), reply(""), reply("Done")], { tools: [edit] });
  expect(spoke).toMatchObject({ error: undefined, text: "Done" });
  expect((await run([reply("", EDIT), reply(""), reply("")], { tools: [edit] })).error.message).toMatch(
    /empty/,
  );
});

test("reasoning and a call's signature go back to the model, and not to the user", async () => {
  const extra_content = { google: { thought_signature: "abc" } };
  const first = [
    event({ reasoning_content: "Let me " }),
    event({ reasoning_content: "see" }),
    event({ tool_calls: [{ id: "a", function: { name: "edit", arguments: "{}" }, extra_content }] }, "stop"),
  ];
  const { text, messages } = await run([first, reply("Done")], { tools: [edit] });
  expect(text).toBe("Done");
  expect(messages[2]).toMatchObject({ reasoning_content: "Let me see", tool_calls: [{ extra_content }] });
});

test.for([
  ["a file that was never read", [], /has not been read/],
  ["one that the user has saved since", [reply("", ["read_file", { path: "n" }])], /has changed since/],
])("a read in the same reply does not let a write replace %s", async ([, before, refused]) => {
  const { at } = folder({ n: "old\n" });
  const both = reply("", ["read_file", { path: "./n" }], ["write_file", { path: "n", content: "blind\n" }]);
  const saveThenAnswer = (response) => {
    writeFileSync(at("n"), "old\nmine\n");
    response.writeHead(200, { "content-type": "text/event-stream" }).end(both.join(""));
  };
  const options = { tools: workspaceTools({ root: at(".") }), approve: () => true };
  const { messages } = await run([...before, saveThenAnswer, reply("Done")], options);
  expect(messages.slice(-2).map(({ content }) => content)).toEqual([
    "old\nmine\n",
    expect.stringMatching(refused),
  ]);
  expect(readFileSync(at("n"), "utf8")).toBe("old\nmine\n");
});

test("a cancel aborts the request to the model", async () => {
  const abort = new AbortController();
  const options = { signal: abort.signal, onEvent: () => abort.abort() };
  const { error, requests } = await run([stalled(event({ content: "Let me" }))], options);
  expect(error.name).toBe("AbortError");
  await requests[0].closed;
});

test("the scripted agent says what it is, and lists the workspace if it can", async () => {
  const listed = await perform(scriptedAgent, { tools: [tool("list_files", () => "a.txt\n")] });
  expect(listed.text).toMatch(/^This is a scripted agent with no model.*Fix it\n.*a\.txt\n$/s);
  expect(await perform(scriptedAgent, {})).toMatchObject({
    error: undefined,
    plans: [["Repeat the prompt"]],
  });
});
