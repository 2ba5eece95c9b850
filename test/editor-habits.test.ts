import { expect, test } from "vitest";
import { TextBuffer } from "../reference-impl/client/index.js";
import { createServer, sharedToken } from "../reference-impl/server/index.js";
import { barrier, journal, pair } from "./pair.js";

async function mirroring(options = {}) {
  const texts = journal();
  const task = ({ session, say }) => say(session.documents.map(({ text }) => text).join());
  const started = await pair({ onChange: ({ document }) => texts.add(document.text), task, ...options });
  const seenByTask = async () => {
    let seen = "";
    for await (const { text } of started.client.task("look")) seen += text;
    return seen;
  };
  return { ...started, texts, seenByTask };
}

test("an edit that an earlier listener makes reaches the mirror after the one that caused it", async () => {
  const { client, texts } = await mirroring();
  const buffer = new TextBuffer("a", "call\nnext");
  buffer.onChange(([{ start, text }]) => text === "(" && buffer.replace(start + 1, start + 1, ")"));
  client.open(buffer);
  buffer.replace(0, 0, " ");
  buffer.replace(5, 5, "(");
  expect(await texts.until(({ length }) => length === 12)).toBe(" call()\nnext");
});

test("a listener that throws keeps no other from hearing", () => {
  const buffer = new TextBuffer("a");
  const heard = [];
  buffer.onChange(() => {
    throw new Error("boom");
  });
  buffer.onChange(([{ text }]) => heard.push(text));
  for (const text of "ab") expect(() => buffer.replace(0, 0, text)).toThrow("boom");
  expect(heard).toEqual(["a", "b"]);
});

test("a task sees the live buffer, even if a change was never reported", async () => {
  const { client, seenByTask } = await mirroring();
  const buffer = {
    uri: "a",
    text: "old",
    getText: () => buffer.text,
    applyEdits() {},
    onChange: () => () => {},
  };
  client.open(buffer);
  buffer.text = "new";
  expect(await seenByTask()).toBe("new");
});

test("a document that was too large is mirrored again once it is cut down", async () => {
  const { client, texts } = await mirroring({ maxDocumentUnits: 100, complete: () => "" });
  const buffer = new TextBuffer("a", `${"x".repeat(200)}small`);
  await expect(client.open(buffer).complete(0)).rejects.toMatchObject({ code: "resource_exhausted" });
  buffer.replace(0, 200, "");
  expect(await texts.until(Boolean)).toBe("small");
});

test("an async onChunk that rejects reaches onError", async () => {
  const heard = barrier();
  const { client } = await pair({ complete: () => "ok" }, { onError: heard.resolve });
  await client.open(new TextBuffer("a")).complete(0, { onChunk: () => Promise.reject(new Error("boom")) });
  expect((await heard).message).toBe("boom");
});

test("values of the wrong type are refused by name, and the session goes on", async () => {
  const { client, seenByTask } = await mirroring({ channels: { "test.sink": (channel) => void channel } });
  const channel = await client.openChannel("test.sink");
  await expect(channel.send("text")).rejects.toThrow("send takes a Uint8Array");
  await expect(client.task({}).next()).rejects.toThrow("the prompt has to be a string");
  const disposing = {
    uri: "a",
    getText: () => "refused",
    applyEdits() {},
    onChange: () => ({ dispose() {} }),
  };
  expect(() => client.open(disposing)).toThrow("onChange has to return a function");
  expect(() => createServer({ authenticate: sharedToken("t"), concurrency: 0 })).toThrow("concurrency");
  client.open(new TextBuffer("b", "fine"));
  expect(await seenByTask()).toBe("fine");
});
