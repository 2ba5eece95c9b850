import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { TextBuffer } from "../reference-impl/client/index.js";
import { TowlineError } from "../reference-impl/server/index.js";
import { barrier, CARRIERS, journal, pair, startClient, startServer } from "./pair.js";

const TRICKY = "\uFEFFone\r\ntwo\u2028\0😀";

/** A buffer whose text can change without a word to its listeners. */
class SlyBuffer extends TextBuffer {
  prefix = "";
  getText() {
    return this.prefix + super.getText();
  }
}

/** An agent whose completions send "a", and then wait for the test before they send "b". */
function gated(more = {}) {
  const requests = journal();
  async function* complete(request) {
    const gate = barrier();
    requests.add({ ...request, gate });
    yield "a";
    await Promise.race([gate, once(request.signal, "abort")]);
    yield "b";
  }
  return { agent: { complete, ...more }, requests, nth: (n) => requests.until((_, i) => i === n) };
}

describe.each([
  ...CARRIERS.map((carrier) => ({ carriers: [carrier] })),
  { duplexProtocol: "grpc" },
  { fetch },
])("with %o", (options) => {
  test("tokens arrive in order, whole, and the accepted text reaches the agent", async () => {
    const tokens = [
      "\uFEFF",
      "x\uD83D",
      "\uDE00",
      "",
      "\r",
      "\n",
      "😀".repeat(9001),
      ...Array(50_000).fill("tok "),
    ];
    const accepted = barrier();
    const { client } = await pair({ complete: () => tokens, onAccept: accepted.resolve }, options);
    const buffer = new TextBuffer("file:///a.txt", TRICKY.repeat(50_000));
    const document = client.open(buffer);
    buffer.replace(1, 4, "ONE!");
    const chunks = [];
    const suggestion = await document.complete(5, { onChunk: (chunk) => chunks.push(chunk) });
    expect(chunks.slice(0, 5)).toEqual(["\uFEFF", "x", "😀", "\r", "\n"]);
    expect(chunks.every((chunk) => chunk.isWellFormed())).toBe(true);
    expect(chunks.join("") === tokens.join("") && suggestion.text === tokens.join("")).toBe(true);
    expect([suggestion.accept(), suggestion.accept()]).toEqual([true, false]);
    const { text, range, document: mirror } = await accepted;
    expect([text === suggestion.text, range.start, mirror.text === buffer.getText()]).toEqual([
      true,
      5,
      true,
    ]);
  });

  test("a cancel settles at once and stops the producer", async () => {
    const { agent, nth } = gated();
    const { client } = await pair(agent, options);
    const abort = new AbortController();
    const onChunk = () => abort.abort(new Error("escape"));
    const result = client.open(new TextBuffer("a")).complete(0, { signal: abort.signal, onChunk });
    await expect(result).rejects.toThrow("escape");
    const { signal } = await nth(0);
    if (!signal.aborted) await once(signal, "abort");
    expect(signal.reason.code).toBe("cancelled");
  });
});

test.each([
  ["one typed character", (buffer) => buffer.replace(0, 0, "x")],
  ["a shift by two lines that nobody reported", (buffer) => Object.assign(buffer, { prefix: "\n\n" })],
])("after %s the result is discarded, and the next is computed on the new text", async (_name, disturb) => {
  const { agent, nth } = gated();
  const { client } = await pair(agent);
  const buffer = new SlyBuffer("a", TRICKY);
  const document = client.open(buffer);
  const stale = document.complete(1);
  const { gate } = await nth(0);
  disturb(buffer);
  gate.resolve();
  expect([await stale, client.discarded]).toEqual([undefined, 1]);
  const fresh = document.complete(1);
  const second = await nth(1);
  second.gate.resolve();
  expect([second.document.text, (await fresh).text]).toEqual([buffer.getText(), "ab"]);
});

test("a suggestion that was shown is checked again when it is accepted", async () => {
  const { client } = await pair({ complete: () => "!" });
  const buffer = new SlyBuffer("a", "text");
  const document = client.open(buffer);
  const shifted = await document.complete(4);
  buffer.prefix = "\n\n";
  expect([shifted.fresh, shifted.accept(), buffer.getText()]).toEqual([false, false, "\n\ntext"]);
  const closed = await document.complete(4);
  document.close();
  client.open(buffer);
  expect([closed.accept(), buffer.getText()]).toEqual([false, "\n\ntext"]);
});

test.each([
  ["deleting four characters", ({ buffer }) => buffer.replace(0, 4, "")],
  ["a newer request", ({ document }) => void document.complete(0).catch(() => {})],
  ["closing the document", ({ document }) => document.close()],
])("%s cancels the running completion", async (_name, act) => {
  const { agent, nth } = gated();
  const { client } = await pair(agent);
  const buffer = new TextBuffer("a", "0123456789");
  const document = client.open(buffer);
  const result = document.complete(10);
  const { signal } = await nth(0);
  const aborted = once(signal, "abort");
  act({ buffer, document });
  expect(await result).toBeUndefined();
  await aborted;
  expect(client.discarded).toBe(0);
});

test("interactive work goes first, and work cancelled in the queue never starts", async () => {
  const opened = journal();
  const { agent, requests, nth } = gated({
    concurrency: 1,
    onChange: ({ document }) => opened.add(document.uri),
  });
  const { client } = await pair(agent);
  const ask = (uri, options) => client.open(new TextBuffer(uri)).complete(0, options);
  const abort = new AbortController();
  const results = [ask("first")];
  await nth(0);
  results.push(
    ask("background", { priority: "background" }),
    ask("cancelled", { signal: abort.signal }),
    ask("urgent"),
  );
  const settled = Promise.allSettled(results);
  await opened.until((uri) => uri === "urgent");
  abort.abort();
  client.open(new TextBuffer("barrier"));
  await opened.until((uri) => uri === "barrier");
  for (let i = 0; i < 3; i++) (await nth(i)).gate.resolve();
  await settled;
  expect(requests.items.map(({ document }) => document.uri)).toEqual(["first", "urgent", "background"]);
});

test("an edit that splits a surrogate pair, and a lone surrogate, still leave the mirror right", async () => {
  const { client } = await pair({ complete: ({ document }) => document.text });
  const buffer = new TextBuffer("a", "a😀b");
  const document = client.open(buffer);
  buffer.replace(2, 3, "\uDE01");
  expect((await document.complete(0)).text).toBe("a😁b");
  buffer.replace(4, 4, "\uD83D");
  expect((await document.complete(0)).text).toBe("a😁b\uFFFD");
  buffer.replace(5, 5, "\uDE00");
  expect((await document.complete(0)).text).toBe("a😁b😀");
  await expect(document.complete(2)).rejects.toMatchObject({ code: "invalid_argument" });
});

test("the agent can replace a range, push suggestions and diagnostics, and hears of a rejection", async () => {
  const [rejected, pushed, diagnosed] = [barrier(), barrier(), barrier()];
  const { client } = await pair({
    complete({ replace }) {
      replace({ start: 0, end: 3 });
      return "const";
    },
    onReject: rejected.resolve,
    onAccept({ document, kind }) {
      if (kind !== "completion") return;
      document.diagnose([{ start: 6, end: 7, severity: "warning", message: "unused" }]);
      document.suggest([
        { start: 0, end: 0, text: "export " },
        { start: 7, end: 7, text: ";" },
      ]);
    },
  });
  const buffer = new TextBuffer("a", "con x");
  const document = client.open(buffer, { onSuggestion: pushed.resolve, onDiagnostics: diagnosed.resolve });
  (await document.complete(3)).reject();
  expect((await rejected).kind).toBe("completion");
  (await document.complete(3)).accept();
  expect(await diagnosed).toEqual([{ start: 6, end: 7, severity: "warning", message: "unused" }]);
  expect([(await pushed).accept(), buffer.getText()]).toEqual([true, "export const x;"]);
});

test("a handler's TowlineError reaches the editor, and any other error stays on the server", async () => {
  const errors = [];
  const { client } = await pair({
    onError: (error) => errors.push(error.message),
    complete({ offset }) {
      throw offset === 0
        ? new TowlineError("unavailable", "the model is down")
        : new Error("password=hunter2");
    },
  });
  const document = client.open(new TextBuffer("a", "x"));
  await expect(document.complete(0)).rejects.toMatchObject({
    code: "unavailable",
    message: "the model is down",
  });
  await expect(document.complete(1)).rejects.toMatchObject({
    code: "internal",
    message: "the handler failed",
  });
  expect(errors).toEqual(["password=hunter2"]);
});

test("a document over a limit is refused by name, and works again once it is smaller", async () => {
  const { client } = await pair({
    complete: () => "ok",
    limits: { maxMessageBytes: 2000 },
    maxDocumentUnits: 1000,
  });
  const buffer = new TextBuffer("big.txt", "x".repeat(3000));
  const document = client.open(buffer);
  await expect(document.complete(0)).rejects.toThrow(/big\.txt cannot be sent.*limit of 2000/);
  buffer.replace(0, 1500, "");
  await expect(document.complete(0)).rejects.toMatchObject({ code: "resource_exhausted" });
  buffer.replace(0, 1000, "");
  expect((await document.complete(0)).text).toBe("ok");
});

test("when the server loses the session, work fails plainly and documents reopen in a new one", async () => {
  const { agent } = gated();
  const first = await startServer(agent);
  const { client } = await startClient(first.url);
  const buffer = new TextBuffer("a", "before");
  const shown = barrier();
  const running = client.open(buffer).complete(0, { onChunk: shown.resolve });
  await shown;
  const failed = expect(running).rejects.toMatchObject({
    code: expect.stringMatching(/unavailable|session_lost/),
  });
  await first.server.close();
  buffer.replace(6, 6, " and after");
  const reopened = barrier();
  await startServer({ onChange: reopened.resolve }, { port: Number(new URL(first.url).port) });
  await failed;
  expect((await reopened).document.text).toBe("before and after");
});

test.each([
  ["asks for a completion", (_client, document) => document.complete(0)],
  ["opens the buffer", (client, _document, buffer) => client.open(buffer).complete(0)],
])("a listener that hears of an edit before the client does, and %s, gets its result", async (_name, ask) => {
  const mirrored = new Set();
  const { client } = await pair({
    complete: ({ document }) => document.text,
    onChange: ({ document }) => mirrored.add(document.text),
  });
  const buffer = new TextBuffer("a", "one two three");
  let result;
  buffer.onChange(() => (result = ask(client, document, buffer)));
  const document = client.open(buffer);
  buffer.replace(0, 4, "1 ");
  expect((await result)?.text).toBe("1 two three");
  expect([...mirrored]).toEqual(["one two three", "1 two three"]);
});

test("a buffer that is disposed of while its request waits for a session causes no unhandled rejection", async () => {
  let accepting = true;
  const authenticate = () => (accepting ? "ada" : undefined);
  const { client, states } = await pair({ authenticate }, { carriers: ["poll"], onError() {} });
  accepting = false;
  const document = client.open(new TextBuffer("b"));
  await states.until(({ status }) => status === "disconnected");
  document.close();
  accepting = true;
  const buffer = new TextBuffer("a");
  const waiting = client.open(buffer).complete(0);
  buffer.getText = () => {
    throw new Error("disposed");
  };
  await expect(waiting).rejects.toThrow("disposed");
});

test("what isSignificant throws goes to onError, and not into the editor's edit", async () => {
  const errors = [];
  const { client } = await pair({ complete: () => "a" }, { onError: ({ message }) => errors.push(message) });
  const buffer = new TextBuffer("a");
  const isSignificant = () => {
    throw new Error("oops");
  };
  const running = client.open(buffer, { isSignificant }).complete(0);
  buffer.replace(0, 0, "x");
  expect([await running, errors]).toEqual([undefined, ["oops"]]);
});

test("a plain generator that never ends is stopped by a cancel", async () => {
  const stopped = barrier();
  const { client } = await pair({
    *complete() {
      try {
        for (;;) yield "x";
      } finally {
        stopped.resolve();
      }
    },
  });
  const stop = new AbortController();
  const options = { signal: stop.signal, onChunk: () => stop.abort(new Error("enough")) };
  await expect(client.open(new TextBuffer("file:///a.ts")).complete(0, options)).rejects.toThrow("enough");
  await stopped;
});

test("a token that is no string fails the completion, and the server's log says why", async () => {
  const errors = journal();
  const { client } = await pair({ complete: () => ["a", undefined], onError: errors.add });
  const result = client.open(new TextBuffer("file:///a.ts")).complete(0);
  await expect(result).rejects.toMatchObject({ code: "internal" });
  expect(errors.items).toMatchObject([{ message: "a token has to be a string, and this is undefined" }]);
});
