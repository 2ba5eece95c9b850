// Checks the built site, so that it covers Markdown, raw HTML, the theme and the generated pages alike.
import { readdirSync, readFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { unescape as decode } from "node:querystring";
import { Parser } from "htmlparser2";

/** Stands for wherever the site is hosted. Nothing is fetched. */
const ORIGIN = "https://site.invalid";

interface Page {
  readonly ids: Set<string>;
  /** Each address, and whether the browser loads it unasked. */
  readonly links: Map<string, boolean>;
}

function parse(html: string): Page {
  const page: Page = { ids: new Set([""]), links: new Map() };
  const parser = new Parser({
    onopentag(tag, { id, name, href, src, srcset }) {
      if (id) page.ids.add(id);
      if (tag === "a" && name) page.ids.add(name);
      if (href !== undefined) page.links.set(href, tag !== "a" || page.links.get(href) === true);
      for (const source of [src, ...(srcset?.split(/,\s+/) ?? [])]) {
        if (source) page.links.set(source.trim().replace(/\s+[\d.]+[wx]$/, ""), true);
      }
    },
  });
  parser.end(html);
  return page;
}

/** One line for each link to a missing file or anchor, and for each thing loaded from another host. */
export function findBrokenLinks(folder: string, base: string): string[] {
  const files = new Map<string, Page | undefined>();
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const page = entry.isFile() && path.endsWith(".html") ? parse(readFileSync(path, "utf8")) : undefined;
    if (entry.isFile()) files.set(base + relative(folder, path).replaceAll(sep, "/"), page);
  }
  const faultOf = (url: URL | null, loaded: boolean): string | undefined => {
    if (!url) return "is not an address";
    if (url.origin !== ORIGIN) return loaded && url.protocol !== "data:" ? "is on another host" : undefined;
    const path = decode(url.pathname).replace(/\/$/, "/index.html");
    if (!files.has(path)) return "leads to no file";
    return files.get(path)?.ids.has(decode(url.hash.slice(1))) === false ? "leads to no anchor" : undefined;
  };
  return [...files].flatMap(([path, page]) =>
    [...(page?.links ?? [])].flatMap(([link, loaded]) => {
      const fault = faultOf(URL.parse(link, ORIGIN + path), loaded);
      return fault ? [`${path.slice(base.length)}: ${link} ${fault}`] : [];
    }),
  );
}
