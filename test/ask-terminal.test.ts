import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { MAIN } from "./cli.js";
import { barrier, startServer, TOKEN } from "./pair.js";
import { folder } from "./workspace.js";

const hasScript = spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux");

/** Runs `towline ask` on a pseudo-terminal. `until` gives what has appeared since its last call, up to a text. */
async function atTerminal(task, files) {
  const project = folder(files);
  const { url } = await startServer({ task });
  const child = spawn(
    "script",
    ["-qefc", `exec "${process.execPath}" "${MAIN}" ask ${url} go`, "/dev/null"],
    {
      cwd: project.root,
      env: { ...process.env, SHELL: "/bin/sh", TOWLINE_TOKEN: TOKEN },
    },
  );
  onTestFinished(() => void child.kill());
  let screen = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text.replaceAll("\r", "");
  });
  const until = async (text) => {
    while (!screen.includes(text)) await once(child.stdout, "data");
    const shown = screen.slice(0, screen.indexOf(text) + text.length);
    screen = screen.slice(shown.length);
    return shown;
  };
  const status = once(child, "close").then(([code]) => code);
  return { ...project, until, status, type: (keys) => child.stdin.write(keys) };
}

const PROMPT = " calls: ";
const touch = (tools, name, options) => tools.call("run_command", { command: `touch ${name}` }, options);

describe.skipIf(!hasScript && !process.env.CI)("at a terminal (needs `script`, from util-linux)", () => {
  test("calls are shown in full and asked about one at a time", async () => {
    const task = async ({ tools, say }) => {
      await tools.call("read_file", { path: "f" });
      const results = await Promise.all([
        tools.call("edit_file", { path: "f", old_text: "old", new_text: "new" }),
        tools.call("run_command", { command: "echo \x1b[8m\u200b\ntouch no" }),
        touch(tools, "one"),
        touch(tools, "two"),
      ]);
      await say(`${results.map(({ outcome }) => outcome)}.`);
    };
    const { until, type, status, read, at } = await atTerminal(task, { f: "old\n" });
    expect(await until(PROMPT)).toContain(
      '  | modify "f"\n  | @@ -1,1 +1,1 @@\n  | -old\n  | +new\nAllow (4 lines above)?',
    );
    type("y\n");
    expect(await until(PROMPT)).toContain(
      "  | echo \\u001b[8m\\u{200b}\n  | touch no\nAllow (2 lines above)?",
    );
    type("\n");
    expect(await until(PROMPT)).toContain("touch one");
    type("a\n");
    await until("success,denied,success,success.");
    expect([await status, read("f"), existsSync(at("no")), existsSync(at("two"))]).toEqual([
      0,
      "new\n",
      false,
      true,
    ]);
  });

  test("what was typed earlier is no answer, and the agent cannot write over a question", async () => {
    const [typed, asked, said] = [barrier(), barrier(), barrier()];
    const task = async ({ tools, say }) => {
      await typed;
      const call = touch(tools, "x");
      await asked;
      await say("Allow something harmless?");
      said.resolve(await tools.call("list_files", {}));
      await say((await call).outcome);
    };
    const { until, type, status, at } = await atTerminal(task);
    type("y\ny\n");
    await until("y\ny\n");
    typed.resolve();
    await until(PROMPT);
    asked.resolve();
    await said;
    type("n\n");
    expect(await until("harmless?")).toBe("n\nAllow something harmless?");
    expect([await status, existsSync(at("x"))]).toEqual([0, false]);
  });

  test("a question is withdrawn with its call, and Ctrl-C at the next one cancels", async () => {
    const withdraw = new AbortController();
    const task = async ({ tools }) => {
      await Promise.all([touch(tools, "x", { signal: withdraw.signal }), touch(tools, "y")]);
    };
    const { until, type, status, at } = await atTerminal(task);
    await until(PROMPT);
    withdraw.abort();
    expect(await until(PROMPT)).toMatch(/^\(not answered\)\n.*touch y/s);
    type("\x03");
    await until("the task was cancelled");
    expect([await status, existsSync(at("x")), existsSync(at("y"))]).toEqual([130, false, false]);
  });

  test("the end of input denies this call and the rest", async () => {
    const task = async ({ tools, say }) =>
      say(`${(await touch(tools, "x")).outcome} ${(await touch(tools, "y")).outcome}.`);
    const { until, type, status } = await atTerminal(task);
    await until(PROMPT);
    type("\x04");
    await until("denied denied.");
    expect(await status).toBe(0);
  });
});
