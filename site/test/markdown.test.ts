import { describe, expect, test } from "vitest";
import { routesOf } from "../build/repository.js";
import { NO_PACKAGES, packagesMissing } from "./packages.js";

const manifest = {
  routes: routesOf([
    ".ci/run",
    "README.md",
    "cli/main.ts",
    "docs/a.md",
    "proto/towline/v1/a.proto",
    "spec/README.md",
  ]),
  origins: { "docs/a.md": "docs/a.md" },
  rules: { "SES-1": { chapter: "spec/session.md", checks: [] } },
};

async function render(source) {
  const { createMarkdownRenderer } = await import("vitepress");
  const { plainMarkdown, repositoryLinks } = await import("../.vitepress/markdown.js");
  const { ruleLinks } = await import("../.vitepress/rules.js");
  const config = (md) => md.use(plainMarkdown).use(repositoryLinks, manifest).use(ruleLinks, manifest);
  const md = await createMarkdownRenderer(".", { config }, "/base/");
  return md.render(source, { relativePath: "docs/a.md" });
}

describe.skipIf(packagesMissing)(packagesMissing ? `Markdown (${NO_PACKAGES})` : "Markdown", () => {
  test.each([
    ["[x](../README.md#limits)", "/base/introduction.html#limits"],
    ["[x](../spec/)", "/base/spec/"],
    ["[x](../cli/main.ts#L3)", "/base/source/cli/main.ts.html#L3"],
    ["[x](../cli)", "/base/source/cli.html"],
    ["[x](../.ci/run)", "/base/source/_ci/run.html"],
    ["[x](../proto/towline/v1)", "/base/messages/towline-v1.html"],
    ["[SES-1](https://example.com/a.md)", "https://example.com/a.md"],
    ["See SES-1, and UTF-8.", "/base/spec/session.html#SES-1"],
    ["`SES-1`", "/base/spec/session.html#SES-1"],
    // No rule has this id, so the link check will report it.
    ["SES-99", "/base/spec/session.html#SES-99"],
  ])("%s leads to %s", async (source, href) => {
    const links = Array.from((await render(source)).matchAll(/href="([^"]*)"/g), ([, link]) => link);
    expect(links).toEqual([href]);
  });

  test("double braces stay text", async () => {
    expect(await render("{{ a }} `{{ b }}`")).toBe(
      "<p>&#123;&#123; a }} <code>&#123;&#123; b }}</code></p>\n",
    );
  });
});
