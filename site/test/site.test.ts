// One file, so that the site is built once.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findChromium, NO_CHROMIUM, openPage } from "../../bench/harness/browser.js";
import { loadRules } from "../../conformance/reports/rules.js";
import { continuation, FIRST_TEXT } from "../playground/script.js";
import { buildSite, DIST, hostSite } from "./hosting.js";
import { NO_PACKAGES, packagesMissing } from "./packages.js";

const missing = packagesMissing ? NO_PACKAGES : !process.env.CI && !findChromium() && NO_CHROMIUM;
const PHONE = { width: 375, height: 740 };
const FIRST_SUGGESTION = continuation(FIRST_TEXT, FIRST_TEXT.length);

const read = (path) => readFileSync(new URL(path, DIST), "utf8");

let built;
let site;
let chromium;

/** Opens a page. The test fails if anything is asked of another origin, or is missing, or throws. */
async function visit(path, viewport = { width: 1280, height: 900 }) {
  const context = await chromium.page.context().browser().newContext({ viewport });
  context.setDefaultTimeout(60_000);
  const faults = [];
  await context.route(
    (url) => !url.href.startsWith(site.url),
    (route) => {
      faults.push(`left the site: ${route.request().url()}`);
      return route.abort();
    },
  );
  context.on("response", (response) => response.ok() || faults.push(`missing: ${response.url()}`));
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(site.url + path);
  return page;
}

async function playground() {
  const page = await visit("playground.html");
  const part = (name) => page.locator(`[data-part="${name}"]`);
  const shows = (name, text) => part(name).filter({ hasText: text }).waitFor();
  const text = () =>
    page.locator(".cm-line").evaluateAll((lines) =>
      lines
        .map((line) => [...line.childNodes].filter((node) => node.className !== "ghost"))
        .map((nodes) => nodes.map((node) => node.textContent).join(""))
        .join("\n"),
    );
  await shows("status", "Ready to accept");
  const editor = page.getByRole("textbox", { name: "Code" });
  await editor.focus();
  return { page, part, shows, text, editor, ghost: page.locator(".ghost") };
}

describe.skipIf(missing)(missing ? `the site (${missing})` : "the site", () => {
  beforeAll(async () => {
    built = await buildSite();
    // With broken links there is still a site to test.
    if (!existsSync(new URL("index.html", DIST))) throw new Error(built.stderr);
    site = await hostSite();
    chromium = await openPage({});
  }, 600_000);
  afterAll(() => Promise.all([chromium?.close(), site?.close()]));

  test("builds, which it does only with no broken link", () => {
    expect(built.status, built.stderr).toBe(0);
  });

  test("has an anchor for every rule, and every guide in its sidebar", () => {
    const chapters = readdirSync(new URL("spec", DIST)).filter((name) => name.endsWith(".html"));
    const spec = chapters.map((name) => read(`spec/${name}`)).join();
    const anchors = Array.from(spec.matchAll(/class="rule-id" id="([^"]+)"/g), ([, id]) => id);
    expect(anchors.sort()).toEqual([...loadRules().keys()].sort());
    const guides = readdirSync(new URL("../../docs", import.meta.url)).filter((name) => name.endsWith(".md"));
    const sidebar = read("report.html");
    expect(guides.filter((name) => !sidebar.includes(`/docs/${name.replace(/md$/, "html")}"`))).toEqual([]);
  });

  test("search finds words and rules, by keyboard", async () => {
    const page = await visit("");
    await page.locator("#app:has(.VPSwitchAppearance[title^=Switch])").waitFor();
    await page.keyboard.press("/");
    const input = page.locator("#localsearch-input");
    await input.fill("surrogate");
    await page.locator('.VPLocalSearchBox a[href*="spec/documents.html"]').first().waitFor();
    await input.fill("CMP-13");
    await page.locator('.VPLocalSearchBox a.selected[href$="#CMP-13"]').waitFor();
    await page.keyboard.press("Enter");
    await page.waitForURL(`${site.url}spec/completions.html#CMP-13`);
    expect(await page.locator("li:has(> #CMP-13)").textContent()).toContain("half a surrogate pair");
  });

  test("a rule leads to its checks and back, and its chapter's diagram is drawn", async () => {
    const page = await visit("spec/session.html");
    await page.locator(".diagram svg").filter({ hasText: "frames 1, 2 (lost)" }).waitFor();
    const item = page.locator("li:has(> .rule-checks a)").first();
    const id = await item.locator(".rule-id").textContent();
    await item.locator(".rule-checks a").first().click();
    await page.waitForURL(/checks\/.*#/);
    const row = page.locator(`tr:has([id="${new URL(page.url()).hash.slice(1)}"])`);
    await row.getByRole("link", { name: id, exact: true }).click();
    await page.waitForURL(`${site.url}spec/session.html#${id}`);
  });

  test("every diagram is drawn", async () => {
    const page = await visit("");
    const paths = readdirSync(DIST, { recursive: true }).filter(
      (path) => path.endsWith(".html") && read(path).includes('<figure class="diagram"'),
    );
    expect(paths).toContain("spec/session.html");
    for (const path of paths) {
      await page.goto(site.url + path);
      await page.locator(".diagram pre").first().waitFor({ state: "detached" });
      expect(await page.locator(".diagram > div > svg").count(), path).toBe(
        await page.locator(".diagram").count(),
      );
    }
  });

  test("the references come from the source, and links to source work", async () => {
    const page = await visit("api/client.html");
    expect(await page.locator("main").textContent()).toContain("Connects to the server at url");
    await page.goto(`${site.url}spec/`);
    await page.getByRole("link", { name: "proto/towline/v1" }).click();
    await page.getByRole("row", { name: /^frames 1 repeated Frame Frames, in any order/ }).waitFor();
    await page.getByRole("link", { name: "proto/towline/v1/batch.proto" }).click();
    await page.waitForURL(/source\//);
    expect(await page.locator("pre").textContent()).toContain("message Batch {");
  });

  test("the sample report is that of a run that passed", async () => {
    const page = await visit("report.html");
    await page.getByRole("link", { name: "Open the report" }).click();
    await page.waitForURL(/sample-report/);
    expect(await page.locator(".verdict").getAttribute("class")).toBe("verdict pass");
    const row = page.locator("tr", { has: page.getByRole("rowheader", { name: "SES-5", exact: true }) });
    expect(await row.locator(".status").first().textContent()).toBe("pass");
    expect(await row.textContent()).toContain(loadRules().get("SES-5"));
  });

  test.each([
    "",
    "playground.html",
    "spec/carriers.html",
    "docs/comparison.html",
    "api/client.html",
    "sample-report.html",
  ])("/%s fits a phone", async (path) => {
    const page = await visit(path, PHONE);
    if (path.startsWith("spec")) await page.locator(".diagram svg").waitFor();
    if (path.startsWith("playground")) await page.locator(".ghost").waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.width);
  });

  test("playground: Tab accepts a suggestion, and with none it moves the focus on", async () => {
    const { page, part, shows, text, ghost } = await playground();
    expect(await ghost.textContent()).toBe(FIRST_SUGGESTION);
    expect(await text()).toBe(FIRST_TEXT);
    await page.keyboard.press("Tab");
    expect(await text()).toBe(FIRST_TEXT + FIRST_SUGGESTION);
    await shows("log", "accepted");
    await shows("mirror", "identical");
    await page.keyboard.press("Tab");
    expect(await part("ask").evaluate((button) => button === document.activeElement)).toBe(true);
  });

  test("playground: Esc cancels at once, even in an outage, and the agent hears of it later", async () => {
    const { page, part, shows, editor, ghost, text } = await playground();
    await part("outage").press("Enter");
    await editor.press("ControlOrMeta+Enter");
    await page.locator(".log .lost", { hasText: "open completion" }).waitFor();
    await editor.press("Escape");
    expect(await part("status").textContent()).toBe("Cancelled");
    await shows("cancels", /^1$/);
    await part("outage").press("Enter");
    await shows("log", "end CANCELLED");
    expect(await ghost.count()).toBe(0);
    expect(await text()).toBe(FIRST_TEXT);
  });

  test("playground: a result for text that has changed is discarded", async () => {
    const { part, shows, editor, ghost } = await playground();
    await part("outage").press("Enter");
    await editor.press("ControlOrMeta+Enter");
    // Moving a line is not typing, so no newer request follows to cancel this one.
    await editor.press("Alt+ArrowUp");
    await part("outage").press("Enter");
    await shows("discards", /^1$/);
    expect(await ghost.count()).toBe(0);
  });

  test("playground: typing and a suggestion come through an outage, loss and reordering whole", async () => {
    const { page, part, shows, editor, ghost, text } = await playground();
    await part("outage").press("Enter");
    await editor.pressSequentially("lines");
    await shows("state", "reconnecting");
    expect(await part("mirror").textContent()).toContain("behind");
    await part("loss").fill("15");
    await part("reordering").press("End");
    await part("outage").press("Enter");
    await shows("status", "Ready to accept");
    expect(await ghost.textContent()).toBe(FIRST_SUGGESTION.slice("lines".length));
    await editor.press("Tab");
    expect(await text()).toBe(FIRST_TEXT + FIRST_SUGGESTION);
    await shows("mirror", "identical");
    await page.locator(".chart path.resend").first().waitFor({ state: "attached" });
    expect(Number(await part("resent").textContent())).toBeGreaterThan(0);
  });
});
