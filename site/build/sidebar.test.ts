import { expect, test } from "vitest";
import { sidebarOf } from "./sidebar.js";

test("known pages are ordered by task, chapters as the spec lists them, and any other page comes last", () => {
  const pages = [
    "docs/new.md",
    "docs/server.md",
    "docs/client.md",
    "spec/a.md",
    "spec/b.md",
    "spec/c.md",
    "spec/index.md",
  ];
  const sidebar = sidebarOf(pages, (page) => `# On \`${page}\`\r\n\r\n[C](c.md), [B](b.md)`);
  const outline = (path) => sidebar[path].map(({ text, items }) => [text, ...items.map(({ link }) => link)]);
  expect(outline("/")).toEqual([
    ["Build", "/docs/client.md", "/docs/server.md"],
    ["More", "/docs/new.md"],
  ]);
  expect(outline("/spec/")).toEqual([
    ["Specification", "/spec/index.md", "/spec/c.md", "/spec/b.md", "/spec/a.md"],
  ]);
  expect(sidebar["/"][1].items[0].text).toBe("On docs/new.md");
});
