import { crc32 } from "node:zlib";
import { createClient } from "@redis/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { TextBuffer } from "../reference-impl/client/index.js";
import { joinCluster } from "../reference-impl/server/index.js";
import { answerOf, call, exchange, open } from "./calls.js";
import { barrier, journal, startClient, startServer } from "./pair.js";
import { needing, startRedis } from "./redis.js";

const authenticate = ({ token }) => token;
const DIFF = { id: "1", kind: "DIFF_KIND_CREATE", path: "a", hunks: "@@ -0,0 +1 @@\n+private\n" };
const SNAPSHOT = { snapshot: { uri: "file:///a", version: 1, text: "private" } };

/** Each has the server send Ada something, and tells `seen` whom it served. */
function agentFor(seen) {
  const served = ({ principal }) => seen.add(principal);
  return {
    onChange({ session, document }) {
      served(session);
      document.suggest([{ start: 0, end: 0, text: "private" }]);
    },
    complete: ({ document }) => document.text,
    async task({ session, prompt, say, tools }) {
      served(session);
      await (prompt === "tool" ? tools.call("read", { path: "private" }) : say("private"));
    },
    pipes: {
      async own(pipe, session) {
        served(session);
        await pipe.write(Buffer.from("private"));
        return 0;
      },
    },
    diffs: {
      async append(key) {
        served(key);
        return [1];
      },
    },
  };
}

const ANCHOR = { document: 1, version: 1, length: 7, crc32: crc32("private") };
const EXCHANGES = {
  document: exchange(1, "document", [SNAPSHOT]),
  completion: [...exchange(1, "document", [SNAPSHOT]), ...exchange(3, "completion", [{ anchor: ANCHOR }], 3)],
  task: exchange(1, "task", [{ prompt: "text" }]),
  tool: exchange(1, "task", [{ prompt: "tool" }]),
  diffs: exchange(1, "diffs", [{ workspace: "w" }, { diff: DIFF }]),
  pipe: exchange(1, "pipe", [{ name: "own" }]),
};

/** `start` gives the URL that Ada uses, and the one that Bob does. */
function stolenKeyTests(start) {
  test.for(Object.keys(EXCHANGES))("%s: Bob has Ada's session key, and reaches nothing", async (name) => {
    const seen = journal();
    const [own, other] = await start({ authenticate, ...agentFor(seen) });
    const { key } = await open(own, "ada");
    const frames = EXCHANGES[name];
    await call(own, "Append", { key, attachment: 1, batch: { frames } }, "ada");
    await seen.until(() => true);

    const unknown = await call(other, "Poll", { key: { ...key, id: "none" }, attachment: 2 }, "bob");
    expect(unknown.batch.close.code).toBe("CODE_SESSION_LOST");
    const theft = { choice: 9, cancels: [1, 3], frames: exchange(5, "task", [{}], frames.length + 1) };
    for (const [method, batch] of [
      ["Poll", { choice: 9 }],
      ["Append", theft],
      ["Append", { close: {} }],
    ])
      expect((await call(other, method, { key, attachment: 2, batch }, "bob")).batch).toEqual(unknown.batch);
    const guess = { ...key, secret: btoa("0123456789abcdef") };
    expect((await call(other, "Poll", { key: guess, attachment: 2 }, "ada")).batch).toEqual(unknown.batch);

    const { batch } = await call(other, "Poll", { key, attachment: 1, batch: { choice: 1 } }, "ada");
    expect(batch.ack).toBe(frames.length);
    expect(batch.frames.some(({ message }) => message)).toBe(true);
    expect(batch.frames.map(({ end }) => end?.code)).not.toContain("CODE_CANCELLED");
    expect(seen.items).toEqual(["ada"]);
  });
}

describe("one node", () =>
  stolenKeyTests(async (options) => {
    const { url } = await startServer(options);
    return [url, url];
  }));

needing(["redis-server"], () => {
  const startNodes = async (options, redis) => {
    const { url } = redis ?? (await startRedis());
    const start = async () => (await startServer({ ...options, cluster: await joinCluster(url) })).url;
    return [await start(), await start()];
  };
  describe("through another node", () => stolenKeyTests(startNodes));

  test("neither the token nor the secret passes through Redis", async () => {
    const redis = await startRedis();
    const spy = await createClient({ url: redis.url })
      .on("error", () => {})
      .connect();
    onTestFinished(() => spy.destroy());
    const packets = journal();
    await spy.pSubscribe("*", (packet) => packet.length > 0 && packets.add(packet), true);
    const [own, other] = await startNodes({ authenticate: () => "ada" }, redis);
    const { key } = await open(own, "the-token");
    expect((await call(other, "Append", { key, attachment: 1 }, "the-token")).batch).toEqual({});
    const packet = await packets.until((bytes) => bytes.includes(key.id));
    for (const secret of ["the-token", key.secret, Buffer.from(key.secret, "base64")])
      expect(packet.includes(secret)).toBe(false);
  });
});

test("names that two users share lead each to their own documents, tools and logs", async () => {
  const logs = [];
  const both = barrier();
  let tasks = 0;
  const { url } = await startServer({
    authenticate,
    complete: ({ session }) => session.documents.map(({ text }) => text),
    async task({ tools, say }) {
      if (++tasks === 2) both.resolve();
      await both;
      await say((await tools.call("whoami", {})).text);
    },
    diffs: { append: async (key, [{ path }]) => [logs.push({ ...key, path })] },
  });
  const act = async (name) => {
    const { client } = await startClient(url, { token: name });
    const document = client.open(new TextBuffer("file:///same", name));
    const tools = [
      { name: "whoami", description: "", inputSchema: {}, needsApproval: false, run: () => name },
    ];
    expect(await answerOf(client.task("", { tools }))).toBe(name);
    expect((await document.complete(0)).text).toBe(name);
    await client.recordDiff("same", { kind: "create", path: name, hunks: "" });
    expect(logs).toContainEqual({ principal: name, workspace: "same", path: name });
  };
  await Promise.all(["ada", "bob"].map(act));
});
