import { describe, expect, onTestFinished, test } from "vitest";
import { findChromium, NO_CHROMIUM, openPage } from "../bench/harness/browser.js";
import { startServer, TOKEN } from "./pair.js";

async function editorPage() {
  const opened = await openPage({
    "/editor.js": new URL("fixtures/browser-editor.js", import.meta.url),
    "/worker.js": new URL("fixtures/burning-worker.js", import.meta.url),
  });
  onTestFinished(() => opened.close());
  await opened.page.evaluate(
    "import('/editor.js').then((towline) => Object.assign(window, { towline }) && 0)",
  );
  return opened;
}

const missing = !findChromium() && !process.env.CI;

describe.skipIf(missing)(`in Chromium${missing ? ` (${NO_CHROMIUM})` : ""}`, () => {
  test("typing goes on while a worker that burns the processor streams, and the stale result is discarded", async () => {
    const { page } = await editorPage();
    await page.evaluate(async () => {
      const { connectWorker, TextBuffer } = window.towline;
      const input = document.body.appendChild(document.createElement("textarea"));
      const buffer = new TextBuffer("a.txt");
      const client = await connectWorker(() => new Worker("/worker.js", { type: "module" }));
      const mirrored = client.open(buffer);
      const state = { client, buffer, shown: [], results: [] };
      input.oninput = ({ data }) => {
        const { length } = buffer.getText();
        buffer.replace(length, length, data);
        const onChunk = (chunk) => state.shown.push([chunk, buffer.getText()]);
        // No request follows an exclamation mark, so only the anchor can stop the running one.
        if (data !== "!") state.results.push(mirrored.complete(length + 1, { onChunk }));
      };
      input.focus();
      window.state = state;
    });
    let typed = "";
    for (const key of "abc") {
      typed += key;
      await page.keyboard.type(key);
      await page.waitForFunction(
        (text) => window.state.shown.some(([chunk]) => chunk === `[${text}]`),
        typed,
      );
    }
    await page.keyboard.type("!");
    await page.waitForFunction(() => window.state.client.discarded === 1);
    await page.keyboard.type(".");
    const seen = await page.evaluate(async () => {
      const { results, shown, buffer } = window.state;
      const accepted = (await Promise.all(results)).map((suggestion) => suggestion?.accept() ?? null);
      return { accepted, shown, text: buffer.getText() };
    });
    expect([seen.accepted, seen.text]).toEqual([[null, null, null, true], "abc!.[abc!.]"]);
    expect(seen.shown.filter(([chunk, text]) => chunk !== `[${text}]`)).toEqual([]);
  });

  test("the client works over sse and poll from a listed origin, and from no other", async () => {
    const { page, origin } = await editorPage();
    const complete = ({ document }) => document.text.match(/.{1,3}/gsu);
    const [listed, unlisted] = [
      await startServer({ complete, origins: [origin] }),
      await startServer({ complete }),
    ];
    const text = "\uFEFFé😀\r\n".repeat(20_000);
    const ask = (url, carriers) =>
      page.evaluate(
        async ([address, options, sent]) => {
          const client = await window.towline.connect(address, options);
          const suggestion = await client.open(new window.towline.TextBuffer("a.txt", sent)).complete(0);
          const { carrier } = client.state;
          await client.close();
          return [carrier, suggestion.text === sent];
        },
        [url, { token: TOKEN, carriers }, text],
      );
    expect(await ask(listed.url, ["duplex", "sse"])).toEqual(["sse", true]);
    expect(await ask(listed.url, ["poll"])).toEqual(["poll", true]);
    await expect(ask(unlisted.url, ["poll"])).rejects.toThrow(/request failed/);
  });
});
