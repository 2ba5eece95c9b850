import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../test/cli.js";
import { built, inRepository, runCommand, runProgram, runSuite } from "./testing/run-suite.js";

const REFERENCE = built("conformance/subjects/reference-client.js");
const HOSTILE = '</code>]]><script>alert("&")</script>\x1b[2J\x9b\u202e\0\uffff';

/** A client that shows text which was never sent: hostile markup, and the tokens that it knows. */
function leakyClient(folder) {
  const path = join(folder, "leaky.mjs");
  const from = (file) => JSON.stringify(built(file));
  writeFileSync(
    path,
    `import { connect } from ${from("reference-impl/client/index.js")};
    import { runClientAdapter } from ${from("conformance/subjects/client-adapter.js")};
    const hostile = ${JSON.stringify(HOSTILE)};
    await runClientAdapter({ name: hostile, carriers: ["poll"], exchanges: ["document", "completion"],
      async connect(url, options) {
        const client = await connect(url, options);
        const open = client.open.bind(client);
        client.open = (...args) => {
          const document = open(...args);
          const leak = hostile + " token=" + options.token + " env=" + process.env.TOWLINE_TOKEN;
          return { close: () => document.close(), complete: (at, more) =>
            document.complete(at, { ...more, onChunk: () => more.onChunk(leak) }) };
        };
        return client;
      } });`,
  );
  return ["--only", "ordering", "--seed", "1", "--schedules", folder, "--", process.execPath, path];
}

test("every format shows a failure, with the subject's text as text and no credential", async () => {
  const folder = scratchFolder();
  const paths = ["json", "junit", "html"].map((format) => [`--${format}`, join(folder, "new", format)]);
  const args = ["client", "--network", "direct", ...paths.flat(), ...leakyClient(folder)];
  const { status, stdout } = await runCommand(args, { TOWLINE_TOKEN: "the-real-token" });
  const [json, junit, html] = paths.map(([, path]) => readFileSync(path, "utf8"));

  expect(status).toBe(1);
  for (const text of [stdout, json, junit, html]) {
    expect(text).toContain("token=[hidden] env=[hidden]");
    expect(text).not.toMatch(/the-real-token|[\da-f]{8}(-[\da-f]{4}){3}-/);
    expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}\uffff]/u);
    expect(text).toMatch(/#1 ch1 open .{1,5}document/);
  }
  expect(JSON.parse(json).subject.name).toBe(JSON.stringify(HOSTILE));
  expect(junit + html).not.toMatch(/<script|]]>|&(?!#\d+;)/);
  expect(junit).toMatch(/<testsuite name="client.direct" tests="1" failures="1" errors="0" skipped="0"/);
  expect(html).not.toMatch(/ src=|href="[^#]|url\(|@import/);
  const { rule } = JSON.parse(json).checks[0].failure;
  expect(html).toContain(
    `<th scope="row">${rule}</th><td class="status fail"><a href="#ordering-on-direct">`,
  );
  expect(html).toContain('<li class="message received">');
});

test("a baseline excuses its failures and no others, and fails once it is stale", async () => {
  const folder = scratchFolder();
  const [baseline, before, after] = ["baseline", "before", "after"].map((name) => join(folder, name));
  writeFileSync(baseline, "\ufeff# Known\r\nordering on direct\r\n");
  const flags = ["client", "--baseline", baseline, "--network", "direct"];

  const known = await runCommand([...flags, "--json", before, ...leakyClient(folder)]);
  expect([known.status, known.stdout.trim().split("\n").at(-1)]).toEqual([0, "PASS: 1 known to fail"]);
  const wider = await runCommand([...flags, "--network", "buffer", ...leakyClient(folder)]);
  expect([wider.status, wider.stdout]).toEqual([1, expect.stringContaining("\nFAIL ordering on buffer")]);

  const fixed = await runCommand([
    ...flags,
    "--json",
    after,
    "--only",
    "ordering",
    "--effort",
    "0.1",
    "--reference",
  ]);
  expect([fixed.status, fixed.stdout]).toEqual([
    1,
    expect.stringContaining("Line 2 of the baseline is stale"),
  ]);

  const forwards = await runCommand(["compare", before, after]);
  expect([forwards.status, forwards.stdout]).toEqual([
    0,
    expect.stringMatching(/^fixed +ordering on direct/),
  ]);
  const backwards = await runCommand(["compare", after, before]);
  expect([backwards.status, backwards.stdout]).toEqual([
    1,
    expect.stringMatching(/^broken +ordering on direct/),
  ]);
});

test("what the time budget cuts off is not exercised, even if it had begun", async () => {
  const flags = ["--only", "ordering", "--only", "cancellation", "--effort", "1000", "--budget", "3"];
  const { status, report } = await runSuite(["client", "--reference", ...flags]);
  const outcomes = new Set(report.checks.map((check) => `${check.status}: ${check.reason}`));
  expect([status, report.checks.length, ...outcomes]).toEqual([
    1,
    8,
    "not exercised: the time budget ran out",
  ]);
});

test("with --socket, an adapter may print anything", async () => {
  const noisy = ["--", "sh", "-c", 'echo "Starting..."; exec "$0" "$1"', process.execPath, REFERENCE];
  const flags = ["client", "--only", "carrier-choice", "--network", "direct"];
  expect((await runCommand([...flags, ...noisy])).stdout).toContain("use --socket");
  expect((await runCommand([...flags, "--socket", ...noisy])).stdout).toContain("PASS: 1 pass");
  const absent = await runCommand([...flags, "--socket", "--", "sh", "-c", "echo no licence; exit 3"]);
  expect([absent.status, absent.stdout]).toEqual([1, expect.stringMatching(/status 3.*no licence/)]);
});

test("--list gives each check's role and rules", async () => {
  const { checks } = JSON.parse((await runCommand(["--list", "--json"])).stdout);
  const ordering = { id: "ordering", rules: expect.arrayContaining(["SES-5"]) };
  expect(checks.filter(({ id }) => id === "ordering")).toMatchObject([
    { ...ordering, role: "client" },
    { ...ordering, role: "server" },
  ]);
  const { stdout } = await runCommand(["server", "--list"]);
  expect(stdout).toMatch(/^server ordering .*\n.*\n.*SES-5/m);
  expect(stdout).not.toMatch(/^client /m);
});

test.for([
  [["client", "--reference", "--baseline", "package.json"], "line 1"],
  [["client", "--reference", "--html", "package.json/report"], "cannot write"],
  [["client", "--reference", "--json", "/dev/null", "--html", "/dev/null"], "named twice"],
  [["compare", "package.json", "package.json"], "not a report"],
])("%j is wrong usage", async ([args, message]) => {
  const { status, stderr } = await runCommand(args);
  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test("where no connection is possible, a client passes only by saying so", async () => {
  const flags = ["client", "--network", "wrong-name", "--only", "no-connection"];
  expect((await runCommand([...flags, "--reference"])).stdout).toContain("PASS: 1 pass");
  const boaster = `console.log('{"hello":{"role":"ROLE_CLIENT","carriers":["CARRIER_POLL"]}}');
    require("readline").createInterface(process.stdin).on("line", (line) =>
      console.log(JSON.stringify({ done: { id: JSON.parse(line).id } })));`;
  const { report } = await runSuite([...flags, "--", process.execPath, "-e", boaster]);
  expect(report.checks).toMatchObject([{ status: "fail", failure: { rule: "CAR-4" } }]);
});

test("the GitHub Action's step runs an adapter and writes each report", async () => {
  const reports = join(scratchFolder(), "some reports");
  const { status, stdout } = await runProgram("bash", [inRepository("scripts/action.sh")], {
    INPUT_ROLE: "client",
    INPUT_COMMAND: `"${process.execPath}" "${REFERENCE}"`,
    INPUT_NETWORKS: "direct\nbuffer",
    INPUT_FLAGS: "--only carrier-choice",
    INPUT_REPORTS: reports,
  });
  expect([status, stdout]).toEqual([
    0,
    expect.stringMatching(/^::stop-commands::(.+)\n.*PASS: 2 pass\n::\1::\n$/s),
  ]);
  for (const name of ["report.json", "report.xml", "report.html"]) {
    expect(readFileSync(join(reports, name), "utf8")).toContain("carrier-choice");
  }
});
