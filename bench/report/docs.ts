import { readFile, writeFile } from "node:fs/promises";
import { chart } from "./chart.js";
import type { Results } from "./results.js";
import { figuresTable, peerWinsTable, targetsTable } from "./tables.js";

function section({ command, date, machine, versions, workloads }: Results, chartFile: string): string {
  const libraries = Object.entries(versions).map(([name, version]) => `${name} ${version}`);
  return [
    `Measured on ${date} with \`${command}\`, on ${machine}. Versions: ${libraries.join(", ")}.`,
    `![Towline beside its peers, as in the tables below](./${chartFile})`,
    "### Targets",
    targetsTable(workloads),
    "### Where a peer wins",
    peerWinsTable(workloads),
    ...workloads.flatMap((result) => [`### ${result.name}`, `${result.title}.`, figuresTable(result)]),
  ].join("\n\n");
}

/** Rewrites the run's part of `page`, and its chart beside the page. Runs with TLS have a part of their own. */
export async function writeDocs(results: Results, page: URL): Promise<void> {
  if (results.quick || results.profiled) {
    throw new Error("the figures of a run with --quick or --cpu-prof are not fit for the docs");
  }
  const failed = results.workloads.find(({ rows }) => rows.some(({ error }) => error !== undefined));
  if (failed) throw new Error(`the docs were left as they are, because ${failed.name} failed`);
  const name = results.tls ? "benchmarks-tls" : "benchmarks";
  const [begin, end] = [`<!-- begin ${name} -->`, `<!-- end ${name} -->`];
  const old = await readFile(page, "utf8");
  const [from, to] = [old.indexOf(begin), old.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`${page.pathname} needs the markers ${begin} and ${end}`);
  await writeFile(new URL(`${name}.svg`, page), chart(results.workloads));
  await writeFile(
    page,
    `${old.slice(0, from)}${begin}\n\n${section(results, `${name}.svg`)}\n\n${old.slice(to)}`,
  );
}
