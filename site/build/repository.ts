// The repository as the site sees it: its files, and where each of them is published.
import { execFileSync } from "node:child_process";
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const SITE = join(ROOT, "site");
/** The Markdown that VitePress reads. Its `public` folder is published as it is. */
export const STAGE = join(SITE, ".cache/stage");

/** Every file that git does not ignore, so that a new page shows before it is committed. */
export function listFiles(): string[] {
  const flags = ["--cached", "--others", "--exclude-standard", "--deduplicate", "-z"];
  return execFileSync("git", ["ls-files", ...flags], { cwd: ROOT, encoding: "utf8" })
    .split("\0")
    .filter((path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.isFile())
    .sort();
}

export function isPage(path: string): boolean {
  return /^(?:[^/]+|(?:spec|docs)\/.+|.+\/README)\.md$/.test(path);
}

export function isImage(path: string): boolean {
  return /\.(?:svg|png|gif|jpe?g|webp)$/.test(path);
}

/** Where a page lies on the stage. The root's README makes way for the home page. */
export function stagedPath(page: string): string {
  return page === "README.md" ? "introduction.md" : page.replace(/\/README\.md$/, "/index.md");
}

/** The page that shows a file or lists a folder. Hosts hide names that begin with a dot. */
export function sourcePath(path: string): string {
  return `source/${path.replace(/(^|\/)\./g, "$1_")}.html`;
}

/** The page of the message reference for a folder of proto/, such as `proto/towline/v1`. */
export function messagesPath(folder: string): string {
  return `messages/${folder.split("/").slice(1).join("-")}.md`;
}

/** Where a link to each file and folder of the repository leads, from the site's root. */
export function routesOf(files: readonly string[]): Record<string, string> {
  const routes: Record<string, string> = {};
  for (const file of files) {
    for (let path = file; path !== "."; path = posix.dirname(path)) routes[path] = sourcePath(path);
  }
  for (const file of files) {
    const folder = posix.dirname(file);
    if (isImage(file)) routes[file] = file;
    if (isPage(file)) routes[file] = stagedPath(file);
    if (isPage(file) && posix.basename(file) === "README.md") routes[folder] = stagedPath(file);
    if (/^proto\/.*\.proto$/.test(file)) routes[folder] = messagesPath(folder);
  }
  return routes;
}

export function stage(path: string, content: string | Uint8Array): void {
  mkdirSync(dirname(join(STAGE, path)), { recursive: true });
  writeFileSync(join(STAGE, path), content);
}
