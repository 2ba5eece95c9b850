import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { DefaultTheme } from "vitepress";
import { CHECKS_PAGE } from "./manifest.js";
import { STAGE } from "./repository.js";

export const REPORT_PAGE = "report.md";

const docs = (names: string): string[] => names.split(" ").map((name) => `docs/${name}.md`);

/** The sections, by the reader's task. A page that is named here and does not exist is left out. */
function sections(pages: readonly string[], specIndex: string): Record<string, readonly string[]> {
  const under = (folder: string): string[] => pages.filter((page) => page.startsWith(`${folder}/`));
  const chapters = Array.from(specIndex.matchAll(/\]\(([\w-]+\.md)\)/g), ([, name]) => `spec/${name}`);
  return {
    Start: ["introduction.md", "playground.md", ...docs("comparison")],
    Validate: [...docs("conformance adapter sdks networks"), REPORT_PAGE],
    Build: [...docs("client server agent tools diffs pipes"), ...under("examples")],
    Operate: docs("production corporate-networks errors"),
    Results: docs("network-results defects benchmarks"),
    Specification: ["spec/index.md", ...chapters, ...under("spec"), CHECKS_PAGE],
    Messages: ["messages/towline-v1.md", ...under("messages")],
    API: ["api/client.md", "api/server.md", ...under("api")],
    Project: ["ARCHITECTURE.md", "CONTRIBUTING.md", "SECURITY.md", "CHANGELOG.md", "site/index.md"],
    More: pages,
  };
}

function readStaged(page: string): string {
  return readFileSync(join(STAGE, page), "utf8");
}

/** Lists each staged page once, under its own title. The specification and the API have a sidebar each. */
export function sidebarOf(pages: readonly string[], read = readStaged): DefaultTheme.SidebarMulti {
  const unlisted = new Set(pages);
  const titleOf = (page: string): string =>
    page === "introduction.md" ? "Introduction" : (/^\uFEFF?# (.+)/m.exec(read(page))?.[1] ?? page);
  const all = Object.entries(sections(pages, read("spec/index.md")))
    .map(([text, members]) => ({
      text,
      items: members
        .filter((page) => unlisted.delete(page))
        .map((page) => ({ text: titleOf(page).replace(/[`<>]/g, ""), link: `/${page}` })),
    }))
    .filter(({ items }) => items.length > 0);
  const spec = all.filter(({ text }) => text === "Specification" || text === "Messages");
  const api = all.filter(({ text }) => text === "API");
  const guides = all.filter((section) => !spec.includes(section) && !api.includes(section));
  return { "/": guides, "/spec/": spec, "/checks/": spec, "/messages/": spec, "/api/": api };
}
