import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findNetwork } from "../conformance/networks/catalog.js";
import { scratchFolder, serve, towline } from "./cli.js";
import { modelStandIn, refusal, reply } from "./model-stand-in.js";
import { CARRIERS, TOKEN } from "./pair.js";
import { GIT_ENV, readTree, skipWithoutGit, writeTree } from "./trees.js";

const tree = (texts) =>
  Object.fromEntries(Object.entries(texts).map(([path, text]) => [path, { text, executable: false }]));

/** Its build fails twice over: `total` is not exported, and once it is, it leaves out the tax. */
const BROKEN = {
  "build.mjs": `import { appendFileSync } from "node:fs";
appendFileSync(process.env.RUNS_FILE, "build\\n");
for (let i = 0; i < 400; i++) console.log("compiling part", i);
const { total } = await import("./src/cart.mjs");
if (typeof total !== "function") throw new Error("total is not exported");
if (total([40, 60]) !== 120) throw new Error("the total is " + total([40, 60]) + ", not 120");
`,
  "src/cart.mjs":
    "\ufeff// Prices are in €.\r\nfunction total(prices) {\r\n  return prices.reduce((a, b) => a + b);\r\n}",
};
const FIXED = {
  ...BROKEN,
  "src/cart.mjs":
    '\ufeff// Prices are in €.\r\nimport { withTax } from "./tax.mjs";\r\nexport function total(prices) {\r\n  return withTax(prices.reduce((a, b) => a + b));\r\n}',
  "src/tax.mjs": "export const withTax = (net) => net + net / 5;\n",
};

const CHECK = "node build.mjs";
const edit = (old_text, new_text) => ["edit_file", { path: "src/cart.mjs", old_text, new_text }];
const ANSWERS = [
  reply(
    "I will look first.",
    ["update_plan", { steps: ["Read the code", "Export total"] }],
    ["read_file", { path: "src/cart.mjs" }],
    ["run_command", { command: 'echo look >> "$RUNS_FILE"' }],
  ),
  reply("", edit("function total", "export function total")),
  reply("It is exported now."),
  reply(
    "",
    ["update_plan", { steps: ["Add the tax"] }],
    ["write_file", { path: "src/tax.mjs", content: FIXED["src/tax.mjs"] }],
  ),
  reply("", edit("export function", 'import { withTax } from "./tax.mjs";\nexport function')),
  reply("", edit("prices.reduce((a, b) => a + b)", "withTax(prices.reduce((a, b) => a + b))")),
  reply("The total includes the tax."),
];

const parseLines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test.for(["direct", "cut"].flatMap((network) => CARRIERS.map((carrier) => [carrier, network])))(
  "a task fixes a failing build at its second try, over %s on the network %s",
  async ([carrier, networkName], { skip }) => {
    skipWithoutGit(skip);
    const [data, workspace, runsFile] = [
      scratchFolder(),
      writeTree(scratchFolder(), tree(BROKEN)),
      join(scratchFolder(), "runs"),
    ];
    const model = await modelStandIn(ANSWERS);
    const server = await serve([
      "--data",
      data,
      "--model-url",
      model.url,
      "--model",
      "stand-in",
      "--check",
      CHECK,
    ]);
    const network = await findNetwork(networkName).start({ upstream: new URL(server.url), seed: 4 });
    onTestFinished(() => network.close());

    const flags = ["--workspace", workspace, "--carrier", carrier, "--allow", "*", "--json"];
    const env = { TOWLINE_TOKEN: TOKEN, RUNS_FILE: runsFile };
    const { status, stdout, stderr } = await towline(["ask", network.url, "Fix the build", ...flags], { env })
      .done;
    expect([status, stderr]).toEqual([0, ""]);
    const events = parseLines(stdout);
    expect(events.filter(({ type }) => ["plan", "validation", "end"].includes(type))).toMatchObject([
      { revision: 1, steps: ["Read the code", "Export total"] },
      { passed: false, check: CHECK, output: expect.stringContaining("the total is 100, not 120") },
      { revision: 2, steps: ["Add the tax"] },
      { passed: true, check: CHECK },
      { status: "done", unrecorded: 0 },
    ]);
    expect(events.flatMap(({ type, text }) => (type === "text" ? text : [])).join("")).toBe(
      "I will look first.\nIt is exported now.\nThe total includes the tax.",
    );
    expect(network.faultCount() > 0).toBe(networkName === "cut");
    expect(readTree(workspace)).toEqual(tree(FIXED));
    expect(readFileSync(runsFile, "utf8")).toBe("look\nbuild\nbuild\n");
    expect(model.requests.items).toHaveLength(ANSWERS.length);
    expect(model.requests.items[3].body.messages.at(-1).content).toContain("the total is 100, not 120");

    const diffs = (...more) => towline(["diffs", "--data", data, "--workspace", workspace, ...more]).done;
    const logged = parseLines((await diffs("--json")).stdout);
    expect(logged.map(({ version, kind, path }) => `${version} ${kind} ${path}`)).toEqual([
      "1 modify src/cart.mjs",
      "2 create src/tax.mjs",
      "3 modify src/cart.mjs",
      "4 modify src/cart.mjs",
    ]);
    expect(logged.map(({ hunks }) => hunks)).toEqual(
      events.flatMap(({ type, hunks }) => (type === "diff" ? hunks : [])),
    );
    const cwd = writeTree(scratchFolder(), tree(BROKEN));
    execFileSync("git", ["apply"], { cwd, input: (await diffs()).bytes, env: GIT_ENV, stdio: "pipe" });
    expect(readTree(cwd)).toEqual(tree(FIXED));
  },
);

test("a provider's refusal reaches the user of ask, and the key reaches nobody but the provider", async () => {
  const key = "sk-test-0123456789";
  const model = await modelStandIn([refusal(401, { error: { message: `${key} is revoked` } })]);
  const env = { TOWLINE_TOKEN: TOKEN };
  const server = await serve(["--model-url", model.url, "--model", "m"], {
    env: { ...env, OPENAI_API_KEY: key, OPENAI_LOG: "debug" },
  });
  const { status, stderr } = await towline(["ask", server.url, "Hello"], { env, cwd: scratchFolder() }).done;
  expect([status, stderr]).toEqual([1, expect.stringContaining("401 [key] is revoked")]);
  expect(model.requests.items[0].headers.authorization).toBe(`Bearer ${key}`);
  server.child.kill();
  expect(await server.done).toMatchObject({
    status: 0,
    stdout: `listening on ${server.url}\n`,
    stderr: expect.not.stringContaining(key),
  });
});

test.each([
  [["--model", "m"], /both --model-url and --model/],
  [["--check", "make"], /both --model-url and --model/],
  [["--model-url", "localhost:1", "--model", "m"], /http:\/\//],
  [["--model-url", "http://localhost:1", "--model", "m", "--check", " "], /check command is empty/],
  [["--demo", "--model", "m"], /cannot be used with/],
  [["--max-steps", "0"], /whole number/],
  [["--data", ""], /folder/],
])("serve %j is wrong usage", async (args, message) => {
  expect(await towline(["serve", "--port", "0", ...args]).done).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(message),
  });
});
