import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../test/cli.js";
import { NO_PACKAGES, packagesMissing } from "./packages.js";

async function check(html) {
  const { findBrokenLinks } = await import("../build/links.js");
  const folder = scratchFolder();
  mkdirSync(join(folder, "spec"));
  writeFileSync(join(folder, "spec/index.html"), '<h2 id="größe">Size</h2>');
  writeFileSync(join(folder, "a b.svg"), "");
  writeFileSync(join(folder, "index.html"), html);
  return findBrokenLinks(folder, "/base/");
}

describe.skipIf(packagesMissing)(
  packagesMissing ? `the link check (${NO_PACKAGES})` : "the link check",
  () => {
    test("passes links that work", async () => {
      const links = ["spec/", "/base/spec/index.html#gr%C3%B6%C3%9Fe", "#", "#here", "https://example.com/x"];
      const html = `<p id="here"><img src="a%20b.svg">${links.map((link) => `<a href="${link}"></a>`).join("")}`;
      expect(await check(html)).toEqual([]);
    });

    test.each([
      ['<a href="gone.html">', "gone.html leads to no file"],
      ['<a href="/spec/">', "/spec/ leads to no file"],
      ['<a href="spec/#size">', "spec/#size leads to no anchor"],
      ['<a href="#100%">', "#100% leads to no anchor"],
      ['<a href="https://">', "https:// is not an address"],
      ['<source srcset="a%20b.svg 1x, gone.svg 2x">', "gone.svg leads to no file"],
      ['<img src="https://example.com/badge.svg">', "https://example.com/badge.svg is on another host"],
      ['<link rel="stylesheet" href="//example.com/font.css">', "//example.com/font.css is on another host"],
    ])("reports %s", async (html, fault) => {
      expect(await check(html)).toEqual([`index.html: ${fault}`]);
    });
  },
);
