// A plain page for each file and folder, so that links to source work wherever the site is hosted.
import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { isImage, ROOT, sourcePath, stage } from "./repository.js";
import { escapeHtml } from "./text.js";

export function stageSources(files: readonly string[]): void {
  const folders = new Map<string, Set<string>>();
  for (const file of files) {
    for (let path = file; path.includes("/"); path = posix.dirname(path)) {
      const folder = posix.dirname(path);
      folders.set(folder, (folders.get(folder) ?? new Set<string>()).add(path));
    }
    stagePage(file, contentOf(file));
  }
  for (const [folder, entries] of folders) {
    const items = Array.from(entries, (entry) => {
      const name = posix.basename(entry) + (folders.has(entry) ? "/" : "");
      return `<li>${link(folder, sourcePath(entry), name)}</li>`;
    });
    stagePage(folder, `<ul>${items.join("")}</ul>`);
  }
}

function contentOf(file: string): string {
  if (isImage(file)) return `<p>${link(file, file, "Open the image")}</p>`;
  const text = readFileSync(join(ROOT, file), "utf8");
  if (text.includes("\0")) return "<p>This file is not text.</p>";
  const lines = text.trimEnd().split(/\r?\n/);
  return `<pre>${lines.map((line, index) => `<span id="L${index + 1}">${escapeHtml(line)}</span>`).join("\n")}</pre>`;
}

function href(from: string, target: string): string {
  return posix
    .relative(posix.dirname(sourcePath(from)), target)
    .split("/")
    .map(encodeURIComponent)
    .join("/");
}

function link(from: string, target: string, text: string): string {
  return `<a href="${href(from, target)}">${escapeHtml(text)}</a>`;
}

function stagePage(path: string, content: string): void {
  const names = path.split("/");
  const crumbs = names.map((name, index) =>
    link(path, sourcePath(names.slice(0, index + 1).join("/")), name),
  );
  stage(
    `public/${sourcePath(path)}`,
    `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeHtml(path)} | Towline</title>
<link rel="icon" href="${href(path, "logo.svg")}">
<link rel="stylesheet" href="${href(path, "source.css")}">
<h1>${[link(path, "index.html", "Towline"), ...crumbs].join(" / ")}</h1>
${content}
`,
  );
}
