import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { journal } from "./pair.js";

/** One server-sent event of a Chat Completions stream. */
export function event(delta, reason = null) {
  return `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: reason }] })}\n\n`;
}

const pieces = (text) => text.match(/.{1,7}/gsu) ?? [];

/** A whole reply, in small pieces. Each call is `[name, arguments]`, where a string is sent as it is. */
export function reply(text, ...calls) {
  const callEvents = calls.flatMap(([name, input], index) => [
    event({
      tool_calls: [{ index, id: `call_${index}`, type: "function", function: { name, arguments: "" } }],
    }),
    ...pieces(typeof input === "string" ? input : JSON.stringify(input)).map((piece) =>
      event({ tool_calls: [{ index, function: { arguments: piece } }] }),
    ),
  ]);
  return [
    event({ role: "assistant", content: null }),
    ...pieces(text).map((content) => event({ content })),
    ...callEvents,
    event({}, calls.length > 0 ? "tool_calls" : "stop"),
    'data: {"choices":[],"usage":{"total_tokens":1}}\n\n',
    "data: [DONE]\n\n",
  ];
}

/** An answer that is no stream. */
export function refusal(status, body, headers = { "content-type": "application/json" }) {
  return (response) =>
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
}

/** A stream that sends these events and then stays open. */
export function stalled(...events) {
  return (response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).write(events.join(""));
}

/**
 * Stands in for a model's HTTP API until the test ends. It gives the answers in turn: each is a list of events, or a
 * function that is handed the response. In `requests`, `closed` resolves when the response is over, by either end.
 */
export async function modelStandIn(answers) {
  const requests = journal();
  const server = createServer(async (request, response) => {
    const closed = once(response, "close");
    const body = await json(request);
    const answer = answers[requests.items.length] ?? refusal(400, "the stand-in has no more answers");
    requests.add({ url: request.url, headers: request.headers, body, closed });
    if (typeof answer === "function") return answer(response);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const text of answer) response.write(text);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}/v1`, requests };
}
