import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { TextBuffer } from "../reference-impl/client/index.js";
import { createServer, sharedToken } from "../reference-impl/server/index.js";
import { answerOf, call, open } from "./calls.js";
import { serve } from "./cli.js";
import { barrier, journal, pair, startClient, startServer, TOKEN } from "./pair.js";

const FOR_EVER = { graceMs: 3_600_000 };

/** Two servers behind one URL. The first `Open` goes to `old`, and later ones to `next`. */
async function deploy(agentOf, afterFirstOpen = () => {}) {
  const make = (name) => createServer({ authenticate: sharedToken(TOKEN), ...agentOf(name) });
  const servers = { old: make("old"), next: make("next") };
  let opens = 0;
  const front = createHttpServer((request, response) => {
    servers[request.headers["x-server"]].handler(request, response);
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  onTestFinished(async () => {
    await Promise.all([servers.old.close(), servers.next.close()]);
    front.close().closeAllConnections();
  });
  let oldId;
  // Routes by the session's id, as nodes would.
  const route = async (url, init) => {
    const opening = String(url).endsWith("Open");
    const old = opening ? ++opens === 1 : Buffer.from(init.body).includes(oldId);
    const reply = await fetch(url, {
      ...init,
      headers: { ...init.headers, "x-server": old ? "old" : "next" },
    });
    if (opening && old) oldId = Buffer.from(await reply.clone().arrayBuffer()).subarray(6, 22);
    if (opening && old) afterFirstOpen(servers.old);
    return reply;
  };
  const { client } = await startClient(`http://127.0.0.1:${front.address().port}`, { fetch: route });
  return { ...servers, client };
}

test("open work ends on the draining server, while documents and new work move", async () => {
  const events = journal();
  const release = barrier();
  const { old, client } = await deploy((name) => ({
    onChange: () => events.add(`document on ${name}`),
    async *complete() {
      events.add(`completion on ${name}`);
      if (name === "old") await release;
      yield name;
    },
    async task({ say, tools }) {
      events.add(`task on ${name}`);
      if (name === "old") await release;
      await say(`${name} ${(await tools.call("echo", {})).text}`);
    },
    pipes: {
      async cat({ input, write }) {
        for await (const bytes of input) await write(bytes);
        return 0;
      },
    },
  }));
  const tools = [{ name: "echo", description: "", inputSchema: {}, needsApproval: false, run: () => "tool" }];
  const document = client.open(new TextBuffer("file:///a", "text"));
  const pipe = await client.pipe("cat");
  const [task, completion] = [answerOf(client.task("", { tools })), document.complete(0)];
  await Promise.all(
    ["task", "completion"].map((kind) => events.until((event) => event === `${kind} on old`)),
  );

  const drained = old.drain(FOR_EVER);
  expect(old.ready).toBe(false);
  await events.until((event) => event === "document on next");
  expect(await answerOf(client.task("", { tools }))).toBe("next tool");
  release.resolve();
  expect(await task).toBe("old tool");
  expect((await completion).text).toBe("old");
  await pipe.write(Buffer.from("still open"));
  pipe.end();
  let output = "";
  for await (const bytes of pipe) output += Buffer.from(bytes);
  expect(output).toBe("still open");
  await drained;
  expect((await document.complete(0)).text).toBe("next");
  expect(client.state.status).toBe("connected");
});

test("a client whose first session drains before it has connected goes on to another", async () => {
  let drained;
  const { client } = await deploy(
    (name) => ({ task: ({ say }) => say(name) }),
    (old) => (drained = old.drain(FOR_EVER)),
  );
  await drained;
  expect(await answerOf(client.task(""))).toBe("next");
});

test("diffs stay in order when the draining server is slow to record (DRN-4)", async () => {
  const log = [];
  const [stuck, moved, release] = [barrier(), barrier(), barrier()];
  const { old, client } = await deploy((name) => ({
    onChange: () => name === "next" && moved.resolve(),
    diffs: {
      async append(_key, diffs) {
        stuck.resolve();
        if (name === "old") await release;
        for (const diff of diffs) if (!log.some(({ id }) => id === diff.id)) log.push(diff);
        return diffs.map((diff) => log.findIndex(({ id }) => id === diff.id) + 1);
      },
    },
  }));
  client.open(new TextBuffer("file:///a"));
  const record = (path) => client.recordDiff("w", { kind: "create", path, hunks: "" });
  const first = record("a");
  await stuck;
  const drained = old.drain(FOR_EVER);
  await moved;
  expect(await Promise.all([first, record("b")])).toEqual([1, 2]);
  release.resolve();
  await drained;
  expect(log.map(({ path }) => path)).toEqual(["a", "b"]);
});

test("the signal is repeated, Open is refused, and readiness fails (DRN-1, DRN-2)", async () => {
  const { server, url } = await startServer({ timers: { pingTimeoutMs: 3_600_000 } });
  const probes = () =>
    Promise.all(["healthz", "x/readyz"].map(async (path) => (await fetch(`${url}/${path}`)).status));
  const { key } = await open(url);
  const poll = async (batch) => (await call(url, "Poll", { key, attachment: 1, batch })).batch;
  expect(await poll({ choice: 1, ping: 1 })).toEqual({ pong: 1 });
  expect(await probes()).toEqual([200, 200]);
  const drained = server.drain(FOR_EVER);
  expect(await poll({})).toEqual({ draining: true });
  expect(await poll({ ping: 2 })).toEqual({ pong: 2, draining: true });
  expect(await probes()).toEqual([200, 503]);
  expect(await open(url)).toMatchObject({ status: 503, code: "unavailable" });
  await call(url, "Append", { key, attachment: 1, batch: { close: { code: "CODE_OK" } } });
  await drained;
});

test("an idle client that ignores the signal does not hold the server up", async () => {
  const { server, url } = await startServer({ timers: { pingTimeoutMs: 50 } });
  const { key } = await open(url);
  await call(url, "Append", { key, attachment: 1 });
  await expect(server.drain(FOR_EVER)).resolves.toBeUndefined();
});

test("a task that outlasts the grace period fails as unavailable", async () => {
  const started = barrier();
  const task = ({ signal }) => {
    started.resolve();
    return once(signal, "abort");
  };
  const { server, client } = await pair({ task, logger: { debug() {}, info() {}, warn() {} } });
  const failed = expect(answerOf(client.task(""))).rejects.toMatchObject({ code: "unavailable" });
  await started;
  await server.drain({ graceMs: 0 });
  await failed;
});

async function serveCat() {
  const server = await serve(["--grace", "3600", "--pipe", "cat=cat"]);
  const { client } = await startClient(server.url);
  const pipe = await client.pipe("cat");
  const output = pipe[Symbol.asyncIterator]();
  const echo = async (text) => {
    await pipe.write(Buffer.from(text));
    return Buffer.from((await output.next()).value).toString();
  };
  await echo("before");
  return { server, pipe, output, echo };
}

test("serve finishes open work after SIGTERM, with no Redis", async () => {
  const { server, pipe, output, echo } = await serveCat();
  server.child.kill("SIGTERM");
  while (!server.text("stderr").includes('"msg":"draining"')) await once(server.child.stderr, "data");
  expect(await echo("after")).toBe("after");
  pipe.end();
  await output.next();
  expect([pipe.status, (await server.done).status]).toEqual([0, 0]);
});

test("serve stops at once on Ctrl-C", async () => {
  const { server, output } = await serveCat();
  server.child.kill("SIGINT");
  await expect(output.next()).rejects.toMatchObject({ code: "unavailable" });
  expect((await server.done).status).toBe(0);
});
