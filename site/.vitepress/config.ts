import { readFileSync } from "node:fs";
import { join } from "node:path";
import { slug } from "github-slugger";
import { defineConfig } from "vitepress";
import { MANIFEST, type Manifest } from "../build/manifest.js";
import { SITE, STAGE } from "../build/repository.js";
import { plainMarkdown, repositoryLinks } from "./markdown.js";
import { ruleLinks, rulesAsHeadings } from "./rules.js";

const manifest = JSON.parse(readFileSync(join(STAGE, MANIFEST), "utf8")) as Manifest;

export default defineConfig({
  title: "Towline",
  description: "An open protocol for the line between an editor and a coding agent",
  srcDir: STAGE,
  cacheDir: join(SITE, ".cache/vite"),
  metaChunk: true,
  // The build checks the finished site, anchors included.
  ignoreDeadLinks: true,
  transformHead: ({ siteData }) => [["link", { rel: "icon", href: `${siteData.base}logo.svg` }]],
  markdown: {
    // Pages are written for GitHub, so they get its anchors, and braces mean nothing.
    anchor: { slugify: (title) => slug(title) },
    attrs: { disable: true },
    config: (md) => md.use(plainMarkdown).use(repositoryLinks, manifest).use(ruleLinks, manifest),
  },
  // Images keep their paths and are not bundled, so a missing one is a broken link like any other.
  vue: { template: { transformAssetUrls: { tags: {}, includeAbsolute: false } } },
  vite: { build: { target: "es2022", chunkSizeWarningLimit: 1500 }, worker: { format: "es" } },
  themeConfig: {
    logo: { src: "/logo.svg", alt: "" },
    nav: [
      { text: "Guides", link: "/introduction", activeMatch: "^/(introduction|docs|examples|report)" },
      { text: "Specification", link: "/spec/", activeMatch: "^/(spec|checks|messages)" },
      { text: "API", link: "/api/client", activeMatch: "^/api/" },
      { text: "Playground", link: "/playground" },
    ],
    outline: [2, 3],
    sidebar: manifest.sidebar,
    search: {
      provider: "local",
      options: {
        _render: (source, env, md) => rulesAsHeadings(md.render(source, env)),
        miniSearch: {
          // A rule's id is one word. This function is sent to the browser as text, so it stands alone.
          options: { tokenize: (text) => text.match(/\b[a-z]{3}-\d+|[\p{L}\p{N}]+/giu) ?? [] },
          searchOptions: { combineWith: "AND" },
        },
      },
    },
  },
});
