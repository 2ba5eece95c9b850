import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { expect, test } from "vitest";
import { built, runSuite } from "../testing/run-suite.js";

const HELLO = `console.log(JSON.stringify({ hello: { name: "x", role: "ROLE_CLIENT", carriers: ["CARRIER_POLL"] } }));`;
const STAY = "setInterval(() => {}, 1000);";
const flood = (text: string) => `const pour = () => process.stdout.write(${text}.repeat(999), pour); pour();`;
const node = (source: string) => ["--", process.execPath, "-e", source];

test.for([
  ["cannot be started", ["--", "./no-such-adapter"], /could not be started: .*ENOENT/],
  ["exits at once", node("console.error('no licence'); process.exit(3)"), /exited with status 3.*no licence/],
  [
    "exits in a check",
    node(`${HELLO} process.stdin.on("data", () => process.exit(4))`),
    /exited with status 4/,
  ],
  ["never says hello", ["--timeout", "1", ...node(STAY)], /hangs: it printed no hello/],
  [
    "never answers",
    ["--timeout", "4", ...node(HELLO + STAY)],
    /hangs: it did not answer the command "connect"/,
  ],
  ["prints rubbish", node(`console.log("Starting up..."); ${STAY}`), /not a report: "Starting up..."/],
  ["prints a wrong value", node(`console.log('{"hello":{"name":7}}'); ${STAY}`), /not a report: .*name/],
  ["floods with reports", node(HELLO + flood('"{}\\n"')), /floods its output: over 10000 lines/],
  ["floods one line", node(flood('"xxxxxxxx"')), /floods its output: a line of over/],
  ["answers out of turn", node(`${HELLO} console.log('{"done":{"id":9}}'); ${STAY}`), /answered command 9/],
  ["plays the other role", node(HELLO.replace("CLIENT", "SERVER") + STAY), /role as ROLE_CLIENT/],
] as const)("an adapter that %s gets a short message and status 1", async ([, args, cause]) => {
  const { status, stdout, report } = await runSuite(["client", ...args]);
  expect(stdout).toMatch(cause);
  expect(report.error).toMatch(cause);
  expect(stdout.length).toBeLessThan(800);
  expect([status, report.verdict]).toEqual([1, "fail"]);
  expect(report.checks.filter((check) => check.status !== "harness error")).toEqual([]);
});

test("what an adapter prints cannot act on the terminal", async () => {
  const source = `console.error("\\x1b[2J\\x9b31m\\u202e\\nPASS"); process.exit(1);`;
  const { stdout, stderr } = await runSuite(["client", ...node(HELLO.replace('"x"', '"\\x9b2J"') + source)]);
  expect(stdout).toContain("\\u001b[2J\\u009b31m\\u202e\\nPASS");
  expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
});

/** The adapter's own child holds a connection to the test, which closes only when that child has died. */
test.for(["rubbish", "SIGINT", "SIGTERM"] as const)(
  "after %s, no descendant is left",
  async (ending, context) => {
    const server = createServer().listen(0, "127.0.0.1");
    context.onTestFinished(() => void server.close());
    await once(server, "listening");
    const grandchild = `
    process.on("SIGTERM", () => {});
    require("net").connect(${(server.address() as AddressInfo).port}, "127.0.0.1").on("data", () => console.log("?"));`;
    const adapter = `
    require("child_process").spawn(process.execPath, ["-e", ${JSON.stringify(grandchild)}], { stdio: "inherit" });`;
    const args = [built("cli/main.js"), "conformance", "client", "--timeout", "100", ...node(adapter)];
    const runner = spawn(process.execPath, args, { stdio: "ignore" });
    const [socket] = (await once(server, "connection")) as [Socket];
    const ends = Promise.all([once(runner, "exit"), once(socket.resume(), "close")]);

    if (ending === "rubbish") {
      socket.write("go");
    } else {
      runner.kill(ending);
    }
    const [exit] = await ends;
    expect(exit).toEqual(ending === "rubbish" ? [1, null] : [null, ending]);
  },
);
