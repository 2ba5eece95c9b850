import { once } from "node:events";
import { collect } from "../pieces/bodies.js";
import { defineNetwork, EVERY_CARRIER, HTTP1_CARRIERS, POLL_ONLY } from "../pieces/define-network.js";
import { isStream, onReplyBody, when, withoutLength } from "../pieces/hooks.js";
import type { Body, Hook } from "../pieces/http-message.js";
import { http1Path, httpPath } from "../pieces/paths.js";
import { occasionally, TIMED_OUT, within } from "../pieces/schedules.js";
import type { Site } from "../pieces/site.js";

const STREAM_AGE_MS = 1000;

type Ending = "reset" | "clean";

async function* endingIn(ending: Ending, body: Body): AsyncIterable<Buffer> {
  yield* body;
  if (ending === "reset") {
    throw new Error("the path cut the reply");
  }
}

async function* untilTooOld(site: Site, ending: Ending, body: Body): AsyncIterable<Buffer> {
  const deadline = performance.now() + STREAM_AGE_MS;
  const chunks = endingIn("clean", body)[Symbol.asyncIterator]();
  for (let leftMs = STREAM_AGE_MS; leftMs > 0; leftMs = deadline - performance.now()) {
    const next = await within(leftMs, chunks.next());
    if (next === TIMED_OUT) {
      break;
    }
    if (next.done) {
      return;
    }
    yield next.value;
  }
  site.faultCount++;
  yield* endingIn(ending, []);
}

function ageLimit(site: Site, ending: Ending): Hook {
  return onReplyBody((body, reply) => (isStream(reply) ? untilTooOld(site, ending, body) : body));
}

/** Half of the whole body or, since a stream may never end, of its first write. */
async function* firstHalf(body: Body, streamed: boolean): AsyncIterable<Buffer> {
  for await (const chunk of streamed ? body : [await collect(body)]) {
    yield chunk.subarray(0, chunk.length >> 1);
    return;
  }
}

function truncate(ending: Ending): Hook {
  return async (request, forward) => {
    const reply = await forward(request);
    const body = endingIn(ending, firstHalf(reply.body, isStream(reply)));
    return { ...(ending === "clean" ? withoutLength(reply) : reply), body };
  };
}

const dropReply: Hook = async (request, forward) => {
  await forward(request);
  throw new Error("the path dropped the reply");
};

export const brokenReplyNetworks = [
  defineNetwork({
    name: "stream-age",
    description: "Resets a streamed reply when it is 1 s old, however busy",
    carriers: EVERY_CARRIER,
    trait: "age_limit",
    build: (site) => httpPath(site, { hook: ageLimit(site, "reset") }),
  }),
  defineNetwork({
    name: "stream-early-end",
    description: "Ends a streamed reply cleanly when it is 1 s old, as if it were complete",
    carriers: EVERY_CARRIER,
    trait: "age_limit",
    build: (site) => httpPath(site, { hook: ageLimit(site, "clean") }),
  }),
  defineNetwork({
    name: "stream-cut-at-once",
    description: "Accepts every stream, and resets it before its first byte of body",
    carriers: POLL_ONLY,
    trait: "resets",
    build: (site) =>
      httpPath(site, {
        hook: onReplyBody((body, reply) => {
          site.faultCount += Number(isStream(reply));
          return isStream(reply) ? endingIn("reset", []) : body;
        }),
      }),
  }),
  defineNetwork({
    name: "no-progress",
    description: "Delivers every request, and resets every reply before its first byte",
    failure: "connection_lost",
    build: (site) => httpPath(site, { hook: dropReply }),
  }),
  defineNetwork({
    name: "drop-replies",
    description: "HTTP/1.1 only; now and then resets the connection after the server has answered",
    carriers: HTTP1_CARRIERS,
    trait: "resets",
    build: (site) => http1Path(site, when(occasionally(site), dropReply)),
  }),
  defineNetwork({
    name: "swallow-replies",
    description: "HTTP/1.1 only; now and then delivers a request and never passes on its reply",
    carriers: HTTP1_CARRIERS,
    trait: "black_hole",
    build: (site) =>
      http1Path(
        site,
        when(occasionally(site, 2000), async (request, forward) => {
          await Promise.all([forward(request), once(request.signal, "abort")]);
          throw new Error("the client gave up");
        }),
      ),
  }),
  defineNetwork({
    name: "truncate",
    description: "HTTP/1.1 only; now and then closes the connection halfway through a reply",
    carriers: HTTP1_CARRIERS,
    trait: "truncation",
    build: (site) => http1Path(site, when(occasionally(site), truncate("reset"))),
  }),
  defineNetwork({
    name: "truncate-clean",
    description: "HTTP/1.1 only; now and then passes half of a reply, framed as if it were whole",
    carriers: HTTP1_CARRIERS,
    trait: "truncation",
    build: (site) => http1Path(site, when(occasionally(site), truncate("clean"))),
  }),
];
