import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { makeCredentials } from "../../conformance/networks/pieces/certificates.js";
import { startProgram } from "../../conformance/networks/programs/child-program.js";
import { type Run, range } from "./run.js";

const CLI = fileURLToPath(new URL("../../cli/main.js", import.meta.url));
const TOWLINE_TOKEN = "load-run";

/** The suite's server run, through nginx, round robin over `size` copies of `towline serve`. */
export const conformance: Run = async (fleet, tally, { size, seed }) => {
  const redis = await fleet.redis();
  const args = [CLI, "serve", "--demo", "--port", "0", "--redis", redis.url];
  const serve = { command: process.execPath, setUp: () => ({ files: {}, args }), env: { TOWLINE_TOKEN } };
  const started = range(size).map(() =>
    startProgram(fleet.site, { ...serve, ready: /listening on \S+:(\d+)\n/ }),
  );
  const ports = (await Promise.all(started)).map(([, port]) => Number(port));
  const tls = await makeCredentials({ names: ["127.0.0.1"] });
  const url = await fleet.nginx(ports, tls);
  const folder = await mkdtemp(join(tmpdir(), "towline-load-"));
  fleet.site.defer(() => rm(folder, { recursive: true, force: true }));
  const [ca, report] = [join(folder, "ca.pem"), join(folder, "report.json")];
  await writeFile(ca, tls.ca);
  const suite = spawn(
    process.execPath,
    [CLI, "conformance", "server", "--url", url, "--seed", String(seed), "--json", report],
    { env: { ...process.env, TOWLINE_TOKEN, NODE_EXTRA_CA_CERTS: ca }, stdio: ["ignore", 2, 2] },
  );
  const [status] = await once(suite, "exit");
  const { verdict, checks } = JSON.parse(await readFile(report, "utf8")) as {
    verdict: string;
    checks: { status: string }[];
  };
  tally.check(status === 0 && verdict === "pass", "the suite failed");
  const counts: Record<string, number> = {};
  for (const check of checks) counts[check.status] = (counts[check.status] ?? 0) + 1;
  return { checks: counts };
};
