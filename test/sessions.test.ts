import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { connect, TextBuffer } from "../reference-impl/client/index.js";
import { barrier, CARRIERS, journal, pair, startClient, startServer, TOKEN } from "./pair.js";

const echo = async (channel) => {
  for await (const message of channel) await channel.send(message);
};

async function post(url, method, body, headers = {}) {
  const response = await fetch(`${url}/towline.v1.SessionService/${method}`, {
    method: "POST",
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json", ...headers },
    body: body instanceof Uint8Array || typeof body === "string" ? body : JSON.stringify(body),
  });
  return { status: response.status, ...(await response.json()) };
}

describe.each(CARRIERS)("on %s", (carrier) => {
  test("a paused reader stalls its own producer and nothing else", async () => {
    let produced = 0;
    const stopped = barrier();
    async function flood(channel) {
      try {
        for (; produced < 100_000; produced++) await channel.send(new Uint8Array(10_000));
      } catch (error) {
        stopped.resolve(error.code);
      }
    }
    const { client } = await pair(
      { channels: { "t.flood": flood, "t.echo": echo } },
      { carriers: [carrier] },
    );
    const paused = await client.openChannel("t.flood");
    const other = await client.openChannel("t.echo");
    const replies = other[Symbol.asyncIterator]();
    for (let i = 0; i < 50; i++) {
      await other.send(Uint8Array.of(i));
      expect((await replies.next()).value[0]).toBe(i);
    }
    expect(produced).toBeLessThan(50);
    paused.cancel();
    expect(await stopped).toBe("cancelled");
  });

  test("a token that expires in mid-stream is asked for again once, and the session lives", async () => {
    const asked = [];
    let valid = "first";
    const refused = barrier();
    const authenticate = ({ token }) => {
      if (token === valid)
        return { id: "ada", expiresAt: new Date(Date.now() + (token === "first" ? 50 : 1e9)) };
      refused.resolve();
    };
    const token = ({ refresh }) => {
      asked.push(refresh);
      return refresh ? "second" : "first";
    };
    async function* complete() {
      yield "a";
      valid = "second";
      await refused;
      yield "b";
    }
    const { client } = await pair({ authenticate, complete }, { token, carriers: [carrier] });
    const document = client.open(new TextBuffer("a"));
    expect((await document.complete(0)).text).toBe("ab");
    expect((await document.complete(0)).text).toBe("ab");
    expect(asked).toEqual([false, true]);
  });
});

test("the server can open a channel, and an unknown kind harms nothing", async () => {
  const heard = barrier();
  const { client } = await pair(
    {
      async onChange({ session }) {
        const channel = session.openChannel("t.echo");
        await channel.send(Uint8Array.of(7));
        channel.finish();
        for await (const message of channel) heard.resolve([...message]);
      },
    },
    { channels: { "t.echo": echo } },
  );
  const unknown = await client.openChannel("constructor");
  await expect(unknown[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: "unimplemented" });
  client.open(new TextBuffer("a"));
  expect(await heard).toEqual([7]);
});

test("a revoked token ends the session with its cause, and the provider is not asked in a loop", async () => {
  let revoked = false;
  let asked = 0;
  const { client, states } = await pair(
    { authenticate: () => (revoked ? undefined : "ada"), complete: () => "ok" },
    { token: () => `token-${asked++}`, carriers: ["poll"] },
  );
  const document = client.open(new TextBuffer("a"));
  revoked = true;
  await expect(document.complete(0)).rejects.toMatchObject({ code: "unauthenticated" });
  await states.until(({ status }) => status === "disconnected");
  expect(asked).toBe(2);
  revoked = false;
  expect((await document.complete(0)).text).toBe("ok");
});

test("another principal, a wrong secret and an unknown id all look the same, and harm nothing", async () => {
  const { url } = await startServer({ authenticate: ({ token }) => token });
  const { key } = await post(url, "Open", { versions: [1] });
  const append = (shown, headers) =>
    post(url, "Append", { key: shown, attachment: 1, batch: { close: {} } }, headers);
  const unknown = await append({ ...key, id: "other" });
  expect(unknown.batch.close.code).toBe("CODE_SESSION_LOST");
  expect(await append({ ...key, secret: btoa("0123456789abcdef") })).toEqual(unknown);
  expect(await append(key, { authorization: "Bearer eve" })).toEqual(unknown);
  expect(await post(url, "Append", { key, attachment: 1, batch: {} })).toEqual({ status: 200, batch: {} });
});

test("malformed requests get a coded error, and harm no session", async () => {
  const { url, client } = await pair({ complete: () => "ok" });
  const binary = { "content-type": "application/proto" };
  for (const method of ["Open", "Append", "Poll", "Events"]) {
    const invalid = { status: 400, code: "invalid_argument" };
    expect(await post(url, method, Uint8Array.of(26, 200, 1), binary)).toMatchObject(invalid);
    expect(await post(url, method, "{")).toMatchObject(invalid);
    expect(await post(url, method, "", { "content-type": "text/plain" })).toMatchObject(invalid);
    expect(await post(url, method, new Uint8Array(3 << 20), binary)).toMatchObject({
      code: "resource_exhausted",
    });
  }
  expect(await post(url, "Open", { versions: [2] })).toMatchObject({ code: "failed_precondition" });
  const { key } = await post(url, "Open", { versions: [1] });
  const { batch } = await post(url, "Append", { key, attachment: 1, batch: { ack: 9 } });
  expect(batch.close.code).toBe("CODE_PROTOCOL_ERROR");
  expect((await client.open(new TextBuffer("a")).complete(0)).text).toBe("ok");
});

test("closing the client ends its session on the server at once", async () => {
  const events = journal();
  const { url } = await startServer({
    onChange: () => events.add("open"),
    onClose: () => events.add("close"),
  });
  const { client, states } = await startClient(url);
  client.open(new TextBuffer("a"));
  await events.until((event) => event === "open");
  await client.close();
  await events.until((event) => event === "close");
  expect(states.items.at(-1).status).toBe("closed");
  await expect(client.openChannel("t.echo")).rejects.toMatchObject({ code: "closed" });
});

test("a closed client, and one that failed to connect, let the process exit", async () => {
  const { url } = await startServer({ complete: () => "ok" });
  const program = `
    import { connect, TextBuffer } from "towline/client";
    for (const carrier of ${JSON.stringify(CARRIERS)}) {
      const client = await connect("${url}", { token: "${TOKEN}", carriers: [carrier] });
      await client.open(new TextBuffer("a")).complete(0);
      await client.close();
    }
    await connect("${url}").catch(() => {});
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    console.log(process.getActiveResourcesInfo().filter((name) => /Timeout|TCP/.test(name)).length);`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]);
  expect(stdout).toBe("0\n");
});

test.each([
  ["localhost:7433", {}, /has to start with http/],
  ["http://user:password@127.0.0.1", {}, /must not hold credentials/],
  ["http://127.0.0.1", { carriers: ["websocket"] }, /duplex, sse, poll/],
  ["https://127.0.0.1", { ca: "/etc/ca.pem" }, /PEM text/],
])("connect(%s, %j) says what is wrong", async (url, options, message) => {
  await expect(connect(url, options)).rejects.toThrow(message);
});

test("a limit or timer that is undefined has its usual value", async () => {
  const unset = { limits: { maxChannels: undefined }, timers: { resendMs: undefined } };
  const { client } = await pair({ ...unset, complete: () => "a" }, unset);
  expect((await client.open(new TextBuffer("a")).complete(0)).text).toBe("a");
});

test.each(CARRIERS)(
  "on %s, an accept just before the client closes still reaches the agent",
  async (carrier) => {
    const accepted = [];
    const agent = { complete: () => "!", onAccept: ({ text }) => accepted.push(text) };
    const { client } = await pair(agent, { carriers: [carrier] });
    (await client.open(new TextBuffer("a")).complete(0)).accept();
    await client.close();
    expect(accepted).toEqual(["!"]);
  },
);

test("a token provider that fails is asked again only once", async () => {
  const { url } = await startServer();
  let asked = 0;
  const token = () => Promise.reject(new Error(`sign-in ${++asked} was cancelled`));
  await expect(connect(url, { token })).rejects.toMatchObject({
    code: "unauthenticated",
    message: "the token provider failed: sign-in 2 was cancelled",
  });
});
