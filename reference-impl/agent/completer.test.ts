import { expect, test } from "vitest";
import { event, modelStandIn, reply, stalled } from "../../test/model-stand-in.js";
import { journal, pair, startClient } from "../../test/pair.js";
import { TextBuffer } from "../client/index.js";
import { managerAgent, openAiModel } from "./index.js";
import { insertion } from "./insertion.js";
import { SessionIndex } from "./session-index.js";

const TAX = "export function taxRate(region) {\n  return RATES[region];\n}\n";
const MAIN = "const rate = taxR";

async function start(answers) {
  const { url, requests } = await modelStandIn(answers);
  const errors = [];
  const agent = managerAgent({ model: openAiModel({ url, model: "tiny" }) });
  const started = await pair({ ...agent, onError: (error) => errors.push(error) });
  return { ...started, requests, errors, prompt: (n) => requests.items[n].body.messages.at(-1).content };
}

test("a completion draws on the session's related documents, and on no others", async () => {
  const { client, url, prompt } = await start([1, 2, 3, 4].map(() => reply("ate(region);")));
  const other = (await startClient(url)).client;
  await other.open(new TextBuffer("theirs.js", "taxRateOfTheirs")).complete(0);
  const tax = new TextBuffer("file:///home/ada/src/tax.js", TAX);
  const opened = client.open(tax);
  for (const uri of [
    "file:///home/ada/.env.local",
    "file:///home/ada/.ssh/github",
    "C:\\keys\\id_ed25519_sk",
    'git:/p/server.key?{"path":"/p/server.key","ref":"~"}',
    "file:///p/credentials.json",
  ])
    client.open(new TextBuffer(uri, "taxRate=hunter2"));
  client.open(new TextBuffer("poem.txt", "daffodils"));
  const main = client.open(new TextBuffer("main.js", `${MAIN}\nend`));
  expect((await main.complete(MAIN.length)).text).toBe("ate(region);");
  expect(prompt(1)).toBe(`Related code from src/tax.js:\n${TAX}\n\nThe file main.js:\n${MAIN}<CURSOR>\nend`);
  tax.applyEdits([{ start: 0, end: 6, text: "/* new */" }]);
  await main.complete(MAIN.length);
  expect(prompt(2)).toContain("/* new */ function taxRate");
  opened.close();
  await main.complete(MAIN.length);
  expect(prompt(3)).not.toContain("Related");
});

test("an accept brings a fresh suggestion, made from the new text", async () => {
  const { client, prompt } = await start([reply("ate(region);"), reply("\nprint(rate);"), reply("")]);
  const suggestions = journal();
  const buffer = new TextBuffer("main.js", `\r\n${MAIN}`);
  const document = client.open(buffer, { onSuggestion: suggestions.add });
  (await document.complete(MAIN.length + 2)).accept();
  expect((await suggestions.until(Boolean)).accept()).toBe(true);
  expect(prompt(1)).toContain("taxRate(region);<CURSOR>");
  expect(buffer.getText()).toBe("\r\nconst rate = taxRate(region);\r\nprint(rate);");
});

test("typing aborts the follow-up's request, and a cancel aborts a completion's", async () => {
  const open = stalled(event({ content: "more" }));
  const { client, requests, errors } = await start([reply("ate"), open, open]);
  const buffer = new TextBuffer("main.js", MAIN);
  const document = client.open(buffer);
  (await document.complete(MAIN.length)).accept();
  const followUp = await requests.until((_, i) => i === 1);
  buffer.applyEdits([{ start: 0, end: 0, text: " " }]);
  await followUp.closed;
  const abort = new AbortController();
  const cancelled = document.complete(0, { signal: abort.signal });
  const asked = await requests.until((_, i) => i === 2);
  abort.abort();
  await expect(cancelled).rejects.toThrow();
  await asked.closed;
  expect(errors).toEqual([]);
});

test.each([
  [[event({ content: "ate(" }), event({}, "length")], /length limit/],
  [stalled(event({ content: "x".repeat(9000) })), /ran on/],
])("an unfinished completion %# is no suggestion", async (answer, message) => {
  const { client, requests } = await start([answer]);
  await expect(client.open(new TextBuffer("main.js", MAIN)).complete(0)).rejects.toThrow(message);
  await requests.items[0].closed;
});

test("a completion ends with its code fence, without waiting for the explanation", async () => {
  const { client, requests } = await start([stalled(event({ content: "```js\nate();\n```\nThis" }))]);
  expect((await client.open(new TextBuffer("main.js", MAIN)).complete(MAIN.length)).text).toBe("ate();");
  await requests.items[0].closed;
});

test("the index reads a bounded part of big documents, and the place of an accept is in it", () => {
  let read = 0;
  const documentOf = (uri, text) => ({
    uri,
    length: text.length,
    slice(start, end) {
      read += end - start;
      return text.slice(start, end);
    },
  });
  const filler = "some filler line\n".repeat(200_000);
  const open = Array.from({ length: 100 }, (_, i) => documentOf(`${i}.js`, filler + TAX + filler));
  const index = new SessionIndex();
  const search = () => index.search(open, MAIN, { uri: "main.js", start: 0, end: 0 });
  expect(search()).toEqual([]);
  expect(read).toBe(16 * 32_768);
  index.reindex(open[0], filler.length);
  expect(search()).toMatchObject([{ uri: "0.js", text: expect.stringContaining("function taxRate") }]);
  expect(read).toBe(17 * 32_768 + 16_384);
});

test.each([
  ["ate(x);", {}, "ate(x);"],
  ["```js\nate(x);\n`a`;\n```\nThis calls it.", {}, "ate(x);\n`a`;"],
  ["\n```\r\n  const rate = taxRate(x);\r\nnext\r\n```", { crlf: true }, "ate(x);\r\nnext"],
  ["const rate = taxRate(x);", {}, "ate(x);"],
  ["<CURSOR>const rate = taxR<CURSOR>ate(a <C, b) <", {}, "ate(a <C, b) <"],
  ["const other", {}, "const other"],
  ["const", {}, "const"],
  ["``", {}, "``"],
  ["```js\n```", {}, ""],
  ["(a))", { line: "  (" }, "(a))"],
  ["    return x\n    y", { line: "    " }, "return x\n    y"],
  ["```py\n        deeper\n```", { line: "    " }, "    deeper"],
  ["  x", { line: "" }, "  x"],
  ["if x:", { line: "    if" }, " x:"],
  ["<think>a\n```\nb\n```</think>\n\n  42", {}, "  42"],
  ["<think>a</think>\n```js\n42\n```\nSo", {}, "42"],
  ["<think>never done", {}, ""],
  ["<thing>", {}, "<thing>"],
  ["```42``` is it.\nSo there", {}, "42"],
  ["a\r\nb\n", {}, "a\nb\n"],
  ["```sh\nls\n```", { fencesAreText: true }, "```sh\nls\n```"],
])("the reply %j is inserted alike however it is split", async (text, point, expected) => {
  const splits = [[...text], ...[...text].map((_, at) => [text.slice(0, at), text.slice(at)])];
  for (const parts of splits) {
    let inserted = "";
    for await (const piece of insertion(parts, { line: `  ${MAIN}`, ...point })) inserted += piece;
    expect(inserted).toBe(expected);
  }
});
