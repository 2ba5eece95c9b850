import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { networks } from "../../conformance/networks/catalog.js";
import { event, modelStandIn, refusal, reply, stalled } from "../../test/model-stand-in.js";
import { openAiModel } from "./openai-model.js";

const KEY = "sk-test-0123456789";
const NOW = { "content-type": "application/json", "retry-after": "0" };

async function start(answers, { path = "", ...options } = {}) {
  const { url, requests } = await modelStandIn(answers);
  const model = openAiModel({ url: url + path, model: "tiny", apiKey: KEY, ...options });
  const stream = (request?) =>
    model.chat({
      messages: [{ role: "user", text: "hi" }],
      signal: new AbortController().signal,
      ...request,
    });
  const parts = [];
  const chat = async (request?) => {
    for await (const part of stream(request)) parts.push(part);
    return parts;
  };
  return { requests, stream, chat, parts };
}

test("it sends the key and the query to the base URL, and nothing from the SDK's own variables", async () => {
  for (const name of [
    "OPENAI_BASE_URL",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
    "OPENAI_ADMIN_KEY",
    "OPENAI_API_KEY",
  ])
    vi.stubEnv(name, "from-the-environment");
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [apiKey, authorization] of [[` ${KEY}\r\n`, `Bearer ${KEY}`], [undefined], [""]]) {
    const { requests, chat } = await start([reply("Hello, world")], { apiKey, path: "/?api-version=1" });
    expect(await chat({ messages: [{ role: "user", text: "half \ud83d" }] })).toEqual(["Hello, ", "world"]);
    const [{ url, headers, body }] = requests.items;
    expect([url, headers.authorization]).toEqual(["/v1/chat/completions?api-version=1", authorization]);
    expect(JSON.stringify(headers)).not.toContain("from-the-environment");
    expect(body).toEqual({
      model: "tiny",
      stream: true,
      messages: [{ role: "user", content: "half \ufffd" }],
    });
  }
});

test("a redirect to another origin is reported, and not followed", async () => {
  const other = await modelStandIn([reply("elsewhere")]);
  const { chat } = await start([refusal(307, "", { location: `${other.url}/chat/completions` })]);
  await expect(chat()).rejects.toThrow(`It redirects to ${other.url}`);
  expect(other.requests.items).toEqual([]);
});

test("the model is reached through a proxy", async () => {
  const { url } = await modelStandIn([reply("through")]);
  const path = networks.find(({ builtIn, trait }) => builtIn && trait === "proxy_password");
  const network = await path.start({ upstream: new URL(url) });
  onTestFinished(() => network.close());
  const { chat } = await start([], { url: network.url, proxy: network.proxy, ca: network.ca });
  expect(await chat()).toEqual(["through"]);
});

const call = (index, id, name, text) =>
  event({ tool_calls: [{ index, id, function: { name, arguments: text } }] });

test.each([
  ["interleaved", [call(0, "a", "f", '{"x"'), call(1, "b", "g", "{}"), call(0, undefined, undefined, ":1}")]],
  ["all at one index", [call(0, "a", "f", '{"x":1}'), call(0, "b", "g", "{}")]],
  ["with no index", [call(undefined, "a", "f", '{"x":1}'), call(undefined, "b", "g", "{}")]],
  ["with no id", [call(0, "", "f", '{"x":1}'), call(1, undefined, "g", "{}")]],
  [
    "with the name in each piece",
    [call(0, "a", "f", '{"x"'), call(0, "a", "f", ":1}"), call(1, "b", "g", "{}")],
  ],
  ["with neither id nor index", [call(undefined, "", "f", '{"x":1}'), call(undefined, "", "g", "{}")]],
  ["with objects for arguments", [call(0, "a", "f", { x: 1 }), call(1, "b", "g", {})]],
])("calls that come %s are put together", async (_, events) => {
  const calls = await (await start([[...events, event({}, "stop")]])).chat();
  expect(calls).toMatchObject([
    { name: "f", argumentsJson: '{"x":1}' },
    { name: "g", argumentsJson: "{}" },
  ]);
  expect(new Set(calls.map(({ id }) => id).filter(Boolean)).size).toBe(2);
});

test("two calls of one tool with no id, at one index, stay apart", async () => {
  const pieces = ['{"x"', ":1}", '{"x":2}'].map((text) => call(0, "", "f", text));
  const calls = await (await start([[...pieces, event({}, "tool_calls")]])).chat();
  expect(calls.map(({ argumentsJson }) => argumentsJson)).toEqual(['{"x":1}', '{"x":2}']);
});

test("content that comes as a list of parts keeps its text", async () => {
  const content = [
    { type: "thinking", thinking: [] },
    { type: "text", text: "Do not " },
  ];
  const { chat } = await start([[event({ content }), event({ content: "delete it" }, "eos")]]);
  expect(await chat()).toEqual(["Do not ", "delete it"]);
});

test("a placeholder for a key does not garble an error", async () => {
  const { chat } = await start([refusal(400, { error: { message: "context exceeded" } })], { apiKey: "x" });
  await expect(chat()).rejects.toThrow("400 context exceeded");
});

const BEGUN = [event({ content: "So far" }), call(0, "a", "f", "{}")];

test.each([
  ["just ends", BEGUN, /broke off/],
  ["ends with only [DONE]", [...BEGUN, "data: [DONE]\n\n"], /broke off/],
  ["hits the length limit", [...BEGUN, event({}, "length")], /length limit/],
  ["is filtered", [...BEGUN, event({}, "content_filter")], /content_filter/],
  ["ends with an error", [...BEGUN, 'data: {"error":{"message":"out of memory"}}\n\n'], /out of memory/],
  ["ends with a bare error", [...BEGUN, 'data: {"object":"error","message":"no room"}\n\n'], /no room/],
  [
    "has an error in its choice",
    [...BEGUN, 'data: {"choices":[{"error":{"message":"no room"}}]}\n\n'],
    /no room/,
  ],
  ["ends for an unknown reason", [...BEGUN, event({}, "insufficient_system_resource")], /early \(insuff/],
  ["lacks the calls that it ends for", [BEGUN[0], event({}, "tool_calls")], /stopped early/],
  ["turns into a refusal", [...BEGUN, event({ refusal: "I cannot" }, "stop")], /refused: I cannot/],
  ["is garbled", [...BEGUN, `data: ${KEY}\n\n`], /not JSON/],
])("a reply that %s fails, gives no calls, and is not asked for again", async (_, events, message) => {
  const { chat, parts, requests } = await start([events]);
  await expect(chat({ patient: true })).rejects.toThrow(message);
  expect([parts, requests.items.length]).toEqual([["So far"], 1]);
});

test("a connection that breaks in mid-reply fails it", async () => {
  let socket;
  const answer = (response) => {
    socket = response.socket;
    stalled(...BEGUN)(response);
  };
  const parts = (await start([answer])).stream();
  await parts.next();
  socket.destroy();
  await expect(parts.next()).rejects.toThrow(/connection broke/);
});

test.each([
  [
    refusal(401, { error: { message: `Incorrect key: ${KEY}.` } }),
    /401 Incorrect key: \[key\]\. Check .*OPENAI_API_KEY/,
  ],
  [refusal(400, { object: "error", message: "the context is full" }), /400 the context is full/],
  [refusal(404, { detail: "Not Found" }), /Not Found.*ends in \/v1/],
  [refusal(403, `${"x".repeat(490)}${KEY}${"x".repeat(9999)}`), /403 x+\[key\]x?$/],
  [refusal(429, { error: { message: "slow down" } }, { "retry-after": "3600" }), /429 slow down/],
  [refusal(429, { error: { message: "pay up", code: "insufficient_quota" } }, NOW), /429 pay up/],
  [refusal(200, "<h1>Sign in</h1>", { "content-type": "text/html" }), /text\/html/],
  [refusal(200, { error: { message: "no such model" } }), /no such model/],
  [
    refusal(400, { error: { message: "Provider error", metadata: { raw: "too long" } } }),
    /400 Provider error: too long/,
  ],
  [refusal(503, { error: "down" }, { "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" }), /503 down/],
  [refusal(204, ""), /status 204/],
])("refusal %# gives its cause at once, and never the key", async (answer, message) => {
  const { chat, requests } = await start([answer]);
  const error = await chat({ patient: true }).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: "TowlineError", message: expect.stringMatching(message) });
  expect(inspect(error, { depth: 9 })).not.toContain(KEY.slice(0, 5));
  expect(requests.items).toHaveLength(1);
});

test("a busy provider is asked twice more, but not for a completion", async () => {
  const busy = refusal(503, { error: { message: "Loading model" } }, NOW);
  expect(await (await start([busy, busy, reply("up")])).chat({ patient: true })).toEqual(["up"]);
  await expect((await start([busy, busy, busy, reply("up")])).chat({ patient: true })).rejects.toThrow(
    /Loading/,
  );
  await expect((await start([busy, reply("up")])).chat()).rejects.toThrow(/Loading/);
  expect(await (await start([(response) => response.destroy(), reply("up")])).chat()).toEqual(["up"]);
});

test.each([
  ["before the headers", () => {}],
  ["before the first token", stalled()],
  ["while it waits to try again", refusal(503, "", { "retry-after": "30" })],
])("a cancel %s ends the request", async (_, answer) => {
  const { chat, requests } = await start([answer]);
  const abort = new AbortController();
  const done = chat({ patient: true, signal: abort.signal });
  const { closed } = await requests.until(Boolean);
  abort.abort(new Error("stop"));
  await expect(done).rejects.toThrow(/^stop$/);
  await closed;
  expect(requests.items).toHaveLength(1);
});

test("leaving the loop ends the request", async () => {
  const { stream, requests } = await start([stalled(...BEGUN)]);
  for await (const part of stream()) if (part) break;
  await expect(requests.items[0].closed).resolves.toEqual([]);
});

test.each([
  [{ url: "localhost:8080/v1" }, /http:\/\//],
  [{ url: "http://me:secret@localhost/v1" }, /credentials/],
  [{ url: "http://localhost/v1", apiKey: "sk-secret\nmore" }, /API key/],
])("%j is refused without quoting a secret", (options, message) => {
  expect(() => openAiModel({ model: "tiny", ...options })).toThrow(message);
  expect(() => openAiModel({ model: "tiny", ...options })).not.toThrow(/secret/);
});
