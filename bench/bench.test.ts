import { execFile } from "node:child_process";
import { copyFile, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { runWorkload } from "../dist/bench/harness/run.js";
import { writeDocs } from "../dist/bench/report/docs.js";
import { burst, client } from "../dist/bench/workloads/burst.js";

const built = (path) => new URL(`../dist/bench/${path}`, import.meta.url);

async function makeScratch() {
  const scratch = await mkdtemp(join(tmpdir(), "bench-test-"));
  onTestFinished(() => rm(scratch, { recursive: true }));
  return scratch;
}

test("a quick run measures, judges and saves, and the docs are rewritten only between their markers", async () => {
  const scratch = await makeScratch();
  const file = join(scratch, "run.json");
  const flags = [
    "--quick",
    "--only",
    "burst",
    "--peer",
    "towline-duplex",
    "--peer",
    "bare-sse",
    "--json",
    file,
  ];
  const { stdout } = await promisify(execFile)(process.execPath, [fileURLToPath(built("main.js")), ...flags]);
  const results = JSON.parse(await readFile(file, "utf8"));
  const [{ rows, verdicts }] = results.workloads;
  expect(rows.map(({ name }) => name)).toEqual(["towline-duplex", "bare-sse"]);
  const ratio = rows[0].medians.rate / rows[1].medians.rate;
  expect(ratio).toBeGreaterThan(0);
  expect(verdicts[0]).toMatchObject({ value: ratio, met: ratio >= 5 });
  expect(stdout).toMatch(/towline-poll against .* not run/);

  const page = pathToFileURL(join(scratch, "benchmarks.md"));
  await copyFile(new URL("../docs/benchmarks.md", import.meta.url), page);
  const outside = async () =>
    (await readFile(page, "utf8")).replace(/<!-- begin benchmarks -->.*<!-- end benchmarks -->/s, "");
  const before = await outside();
  await expect(writeDocs(results, page)).rejects.toThrow("--quick");
  await writeDocs({ ...results, quick: false }, page);
  expect(await readFile(page, "utf8")).toContain(results.command);
  expect(await outside()).toBe(before);
  expect(await readFile(join(scratch, "benchmarks.svg"), "utf8")).toContain(">bare-sse<");
});

const FAULTY_SERVER = `
import { tokenAt } from "${built("harness/tokens.js")}";
import { loadPeer } from "${built("peers/catalog.js")}";
export async function server(peer, wrongAt) {
  async function* respond(request) {
    for (let index = 0; index < 9; index++) yield index === wrongAt ? "wrong" : tokenAt(request, index);
  }
  const url = await (await loadPeer(peer)).serve({ respond });
  return { url: () => url };
}`;

test.each([
  ["towline-duplex", 7, 'token 7 is "wrong"'],
  ["ws", 7, 'token 7 is "wrong"'],
  ["mcp", 7, 'token 7 is "wrong"'],
  ["ws", -1, "the number of tokens is 9"],
])("a wrong or missing token leaves %s with an error and no figure (%i)", async (name, wrongAt, error) => {
  const scratch = await makeScratch();
  const module = pathToFileURL(join(scratch, "server.mjs"));
  await writeFile(module, FAULTY_SERVER);
  const start = async (stage) => {
    const agent = await stage.spawn(module.href, { name: "server" }, [name, wrongAt]);
    const editor = await stage.spawn(built("workloads/burst.js").href, client, [name, await agent.url(), 10]);
    return () => editor.run(0);
  };
  const { rows } = await runWorkload(
    { ...burst, contenders: [{ name, start }] },
    { quick: true, scratch },
    [],
  );
  expect(rows).toEqual([{ name, medians: {}, samples: [], error: expect.stringContaining(error) }]);
});
