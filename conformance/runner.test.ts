import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createServer, sharedToken } from "../reference-impl/server/index.js";
import { MissingProgramError, type Network } from "./networks/network.js";
import { listChecks } from "./reports/list.js";
import type { Report } from "./reports/report.js";
import { runConformance } from "./runner.js";
import { built, inFolder, runCommand, runSuite } from "./testing/run-suite.js";

const PROPERTIES = ["ordering", "stale-discard", "cancellation", "fallback-equivalence"];
const POLL_ONLY = ["--", process.execPath, built("conformance/testing/odd-client.js"), "poll-only"];
const BRIEF = ["--seed", "1", "--effort", "0.2"];

function idsWith(report: Report, status: string): string[] {
  return report.checks.filter((check) => check.status === status).map(({ id }) => id);
}

/** The calls that brought the most bytes down, and how, by the proxy's own record. */
function busiest(report: Report) {
  const downlinks = report.networks[0]?.traffic.filter(({ call }) => call !== "Open" && call !== "Append");
  return downlinks?.toSorted((a, b) => b.responseBytes - a.responseBytes)[0];
}

describe.for(["client", "server"])("the reference %s", (role) => {
  test.for(["direct", "mitm-stream", "mitm-http1", "mitm-buffer"])("passes on %s", async (network) => {
    const { status, stdout, report } = await runSuite([role, "--reference", "--network", network, ...BRIEF]);
    expect(report.checks.filter((check) => check.status !== "pass")).toEqual([]);
    expect([status, report.verdict]).toEqual([0, "pass"]);
    expect(idsWith(report, "pass")).toEqual(expect.arrayContaining(PROPERTIES));
    expect(report.checks.find(({ id }) => id === "ordering")?.faults).toBeGreaterThan(0);
    expect(report.networks[0]?.engine).toMatch(network === "direct" ? /built in/ : /mitm/);
    expect(stdout).toContain(`${network}: ${report.networks[0]?.engine}`);
  });
});

test.for([
  ["mitm-stream", { call: "Duplex", httpVersion: "2" }],
  [
    "mitm-http1",
    { call: "Events", httpVersion: "1.1", responseType: expect.stringContaining("text/event-stream") },
  ],
  ["mitm-buffer", { call: "Poll" }],
] as const)(
  "given no setting, the client's traffic on %s is carried as the path allows",
  async ([network, how]) => {
    const { report } = await runSuite([
      "client",
      "--reference",
      "--network",
      network,
      "--only",
      "carrier-choice",
    ]);
    expect(idsWith(report, "pass")).toEqual(["carrier-choice"]);
    expect(busiest(report)).toMatchObject({ ...how, status: 200 });
  },
);

test("a client with only poll and whole completions passes, and the report says for what", async () => {
  const { status, stdout, report } = await runSuite([
    "client",
    "--network",
    "direct",
    ...BRIEF,
    ...POLL_ONLY,
  ]);
  expect(status).toBe(0);
  expect(idsWith(report, "pass")).toEqual(expect.arrayContaining(PROPERTIES));
  const unmet = listChecks("client").filter(
    ({ needs: { exchanges = [], carriers = ["poll"] } }) =>
      !carriers.includes("poll") || exchanges.some((name) => name !== "document" && name !== "completion"),
  );
  expect(idsWith(report, "not applicable")).toEqual(unmet.map(({ id }) => id));
  expect(idsWith(report, "not applicable")).toEqual(expect.arrayContaining(["event-framing", "tasks"]));
  expect(stdout).toContain("Carriers: poll. Exchanges: document, completion.");
});

test("the reference client passes the checks that gate a network, and the rest then run", async () => {
  const networks = ["redirect", "cookie-gate", "strip-headers"].flatMap((name) => ["--network", name]);
  const only = ["redirects-and-cookies", "no-trailers", "ordering"].flatMap((id) => ["--only", id]);
  const { report } = await runSuite(["client", "--reference", ...networks, ...only, ...BRIEF]);
  expect(report.checks.map(({ status }) => status)).toEqual(Array(6).fill("pass"));
});

test.for([
  [
    { check: "ordering", schedule: { steps: [{ do: "complete", document: 0, Twist: "fails" }] } },
    'field "Twist"',
  ],
  [{ check: "goodbye", schedule: { steps: [] } }, "plays no schedules"],
])("the saved schedule %j is refused, since a pass would mean nothing", ([saved, message]) =>
  inFolder(async (folder) => {
    const file = join(folder, "saved.json");
    writeFileSync(file, JSON.stringify({ role: "client", network: "direct", seed: 1, ...saved }));
    const { status, stderr } = await runCommand(["client", "--reference", "--replay", file]);
    expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
  }),
);

test.for([
  [{ exchanges: ["documents"] }, 'declares "documents"'],
  [{ exchange: ["document"] }, 'key "exchange" is unknown'],
])("a hello with %j is an error that names the slip", async ([slip, message]) => {
  const hello = JSON.stringify({ hello: { role: "ROLE_CLIENT", carriers: ["CARRIER_POLL"], ...slip } });
  const adapter = [process.execPath, "-e", "console.log(process.argv[1]); process.stdin.resume()", hello];
  expect((await runSuite(["client", "--", ...adapter])).report.error).toContain(message);
});

test("a run in which no check was exercised fails", async () => {
  const { status, stdout, report } = await runSuite(["client", "--only", "event-framing", ...POLL_ONLY]);
  expect([status, report.verdict]).toEqual([1, "fail"]);
  expect(stdout).toContain("No check was exercised.");
});

test("a network that cannot start is a harness error, and not a failed check", async () => {
  const start = () => Promise.reject(new MissingProgramError("install the program"));
  const network: Network = { name: "absent", description: "", carriers: ["poll"], builtIn: false, start };
  const target = { command: [process.execPath, built("conformance/subjects/reference-client.js")] };
  const report = await runConformance({
    role: "client",
    target,
    networks: [network],
    seed: 1,
    only: ["ordering"],
  });
  expect(report.verdict).toBe("fail");
  expect(report.checks).toMatchObject([
    { status: "harness error", reason: expect.stringContaining("install the program") },
  ]);
});

test("a server given by URL gets the checks that need no script, and none starts its model", async ({
  onTestFinished,
}) => {
  let completions = 0;
  const server = createServer({ authenticate: sharedToken("the-token"), complete: () => `${++completions}` });
  onTestFinished(() => server.close());
  const args = ["server", "--url", (await server.listen()).url, "--network", "direct", ...BRIEF];

  const { status, stdout, report } = await runSuite(args, { TOWLINE_TOKEN: "the-token" });
  expect(status).toBe(0);
  expect(idsWith(report, "pass")).toEqual(
    expect.arrayContaining(["mirror", "credentials", "malformed-batch"]),
  );
  expect(idsWith(report, "not exercised")).toEqual(expect.arrayContaining(PROPERTIES));
  expect(completions).toBe(0);
  expect(stdout + JSON.stringify(report)).not.toContain("the-token");

  const refused = await runCommand(args, { TOWLINE_TOKEN: "another" });
  expect(refused.status).toBe(1);
  expect(refused.stdout).toContain("Is the token right?");
});

test.for([
  [["client"], "exactly one of"],
  [["client", "--reference", "--", "node"], "exactly one of"],
  [["client", "--url", "http://127.0.0.1:1"], "--url tests a server"],
  [["server", "--url", "http://127.0.0.1:1"], "TOWLINE_TOKEN"],
  [["server", "--reference", "--network", "nope"], 'no network "nope"'],
  [["server", "--reference", "--only", "nope"], 'no server check "nope"'],
  [["server", "--reference", "--seed", "x"], "whole number"],
  [["server", "--reference", "--replay", "package.json"], "not a saved schedule"],
] as const)("%j is wrong usage", async ([args, message]) => {
  const { status, stderr } = await runCommand(args, { TOWLINE_TOKEN: "" });
  expect(stderr).toContain(message);
  expect(status).toBe(2);
});
