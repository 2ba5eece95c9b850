// Makes pages that are written for the repository mean the same on the site.
import { posix } from "node:path";
import { unescape as decode } from "node:querystring";
import type { MarkdownEnv, MarkdownRenderer } from "vitepress";
import type { Manifest } from "../build/manifest.js";

/** Draws `mermaid` blocks, and keeps Vue from reading `{{` as a template. */
export function plainMarkdown(md: MarkdownRenderer): void {
  const { rules } = md.renderer;
  for (const name of ["text", "code_inline", "code_block"]) {
    const render = rules[name];
    if (render) rules[name] = (...args) => render(...args).replaceAll("{{", "&#123;&#123;");
  }
  const { fence } = rules;
  rules.fence = (...args) => {
    const token = args[0][args[1]];
    if (token?.info.trim() !== "mermaid") return fence?.(...args) ?? "";
    return `<MermaidDiagram source="${md.utils.escapeHtml(token.content)}" />\n`;
  };
}

/** Points each relative link at the page for its file or folder. One with no target is left for the link check. */
export function repositoryLinks(md: MarkdownRenderer, { origins, routes }: Manifest): void {
  md.core.ruler.push("repository-links", ({ tokens, env }) => {
    const origin = origins[(env as MarkdownEnv).relativePath];
    for (const token of tokens.flatMap(({ children }) => children ?? [])) {
      if (token.type !== "link_open") continue;
      const [, path = "", hash = ""] = /^([^#]*)(.*)$/.exec(token.attrGet("href") ?? "") ?? [];
      if (path === "" || URL.canParse(path)) continue;
      const target = posix.join(path.startsWith("/") ? "." : posix.dirname(origin ?? "."), decode(path));
      const route = origin && routes[target.replace(/\/$/, "")];
      if (route) token.attrSet("href", `/${route}${hash}`);
      // Without a target, the router would take the address for one of its own pages.
      if ((route ?? path).endsWith(".html")) token.meta = { ...token.meta, plainFile: true };
    }
  });
  const { link_open: open } = md.renderer.rules;
  md.renderer.rules.link_open = (...args) => {
    const html = open?.(...args) ?? "";
    return args[0][args[1]]?.meta?.plainFile ? html.replace(/>$/, ' target="_self">') : html;
  };
}
