// Builds the site. See ../README.md.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { build } from "vitepress";
import { listChecks, ROLES } from "../../dist/conformance/reports/list.js";
import { stageApi } from "./api.js";
import { findBrokenLinks } from "./links.js";
import { CHECKS_PAGE, MANIFEST, type Manifest } from "./manifest.js";
import { messagePages } from "./messages.js";
import { isImage, isPage, listFiles, ROOT, routesOf, SITE, STAGE, stage, stagedPath } from "./repository.js";
import { REPORT_PAGE, sidebarOf } from "./sidebar.js";
import { stageSources } from "./sources.js";
import { checksPage, reportPage, rulesOf } from "./suite.js";

function readBase(): string {
  try {
    const { values } = parseArgs({ options: { base: { type: "string" } } });
    const base = `/${values.base ?? ""}/`.replace(/\/+/g, "/");
    if (!/^(?:\/[\w~-][\w.~-]*)*\/$/.test(base)) throw new Error("--base takes a path, such as /towline/");
    return base;
  } catch (error) {
    console.error(`${(error as Error).message}\nUsage: npm run site -- [--base PATH]`);
    process.exit(2);
  }
}

async function stageAll(): Promise<void> {
  rmSync(STAGE, { recursive: true, force: true });
  cpSync(join(SITE, "pages"), STAGE, { recursive: true });
  const files = listFiles();
  const origins = Object.fromEntries(files.filter(isPage).map((page) => [stagedPath(page), page]));
  for (const [path, page] of Object.entries(origins)) {
    stage(path, readFileSync(join(ROOT, page), "utf8").replace(/^\uFEFF/, ""));
  }
  for (const image of files.filter(isImage)) stage(`public/${image}`, readFileSync(join(ROOT, image)));
  stageSources(files);
  const checks = ROLES.flatMap(listChecks);
  const generated = messagePages().set(CHECKS_PAGE, checksPage(checks));
  generated.set(REPORT_PAGE, await reportPage());
  for (const [path, text] of generated) stage(path, text);
  const pages = [...Object.keys(origins), ...generated.keys(), ...(await stageApi()), "playground.md"];
  const chapters = pages.filter((page) => page.startsWith("spec/"));
  const rules = rulesOf(chapters, checks);
  const manifest: Manifest = { sidebar: sidebarOf(pages), routes: routesOf(files), origins, rules };
  stage(MANIFEST, JSON.stringify(manifest));
}

const base = readBase();
const outDir = join(SITE, "dist");
// A build that fails must not leave an earlier one to be taken for it.
rmSync(outDir, { recursive: true, force: true });
await stageAll();
await build(SITE, { base, outDir });
const broken = findBrokenLinks(outDir, base);
if (broken.length > 0) {
  console.error(`Broken links:\n${broken.map((line) => `  ${line}`).join("\n")}`);
  process.exitCode = 1;
} else {
  console.log(`The site is in ${outDir}, for the path ${base}`);
}
