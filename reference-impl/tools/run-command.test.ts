import { expect, onTestFinished, test, vi } from "vitest";
import { stubbornCommand, workspace } from "../../test/workspace.js";

test("a command runs in the root, with no input and no token", async () => {
  vi.stubEnv("TOWLINE_TOKEN", "secret");
  vi.stubEnv("OTHER", "kept");
  onTestFinished(() => vi.unstubAllEnvs());
  const { root, call } = workspace();
  expect(await call("run_command", { command: 'cat; pwd; echo "[$TOWLINE_TOKEN] $OTHER"' })).toBe(
    `${root}\n[] kept\n`,
  );
});

test("a non-zero exit fails, with the status and the output", async () => {
  const running = workspace().call("run_command", { command: "echo broken >&2; exit 3" });
  await expect(running).rejects.toThrow("exit status 3\nbroken\n");
});

test("a flood keeps its start and its end, and says what is missing", async () => {
  let streamed = "";
  const output = async (text) => {
    streamed += text;
  };
  const command = "echo first; yes é | head -n 2000000; echo last";
  const text = await workspace().call("run_command", { command }, { output });
  expect(text).toMatch(/^first\n[é\n]+\[output truncated: 3934475 characters left out\][é\n]+last\n$/);
  expect(streamed.slice(-50)).toContain("[output truncated");
  expect(streamed.length).toBeLessThan(1_050_000);
});

test("a cancel ends the whole group, even what ignores SIGTERM", async () => {
  const { command, started, ended } = await stubbornCommand();
  const stop = new AbortController();
  const running = workspace().call("run_command", { command: `${command} & wait` }, { signal: stop.signal });
  await started;
  stop.abort(new Error("cancelled"));
  await expect(running).rejects.toThrow("cancelled");
  await ended;
});

test("a process left in the background does not hold up the answer", async () => {
  const text = await workspace().call("run_command", { command: "tail -f /dev/null & echo done" });
  expect(text).toMatch(/^done\n.*left in the background/s);
});
