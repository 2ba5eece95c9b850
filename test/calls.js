import { SERVICE_PATH } from "../reference-impl/carriers/http/routes.js";
import { TOKEN } from "./pair.js";

/** One unary call in JSON, as any client could make it. */
export async function call(url, method, body, token = TOKEN, headers = {}) {
  const reply = await fetch(url + SERVICE_PATH + method, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${token}`, ...headers },
    body: JSON.stringify(body),
  });
  return { status: reply.status, headers: reply.headers, ...(await reply.json()) };
}

export function open(url, token, more = {}) {
  return call(url, "Open", { versions: [1], messageEncoding: "MESSAGE_ENCODING_JSON", ...more }, token);
}

/** The frames that open a channel and send these messages on it, numbered from `first`. */
export function exchange(channel, kind, messages, first = 1) {
  const bodies = messages.map((message) => ({ message: btoa(JSON.stringify(message)) }));
  return [{ open: { kind } }, ...bodies].map((body, i) => ({ sequence: first + i, channel, ...body }));
}

/** Reads a task to its end, and gives its text. */
export async function answerOf(events) {
  let text = "";
  for await (const event of events) if (event.type === "text") text += event.text;
  return text;
}
