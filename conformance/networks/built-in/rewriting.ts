import { pipeline, Readable, type Transform } from "node:stream";
import { setImmediate } from "node:timers/promises";
import zlib from "node:zlib";
import { defineNetwork, EVERY_CARRIER, HTTP1_CARRIERS } from "../pieces/define-network.js";
import { withoutLength } from "../pieces/hooks.js";
import { type Body, type Fields, type Hook, keepFields } from "../pieces/http-message.js";
import { http1Path, httpPath } from "../pieces/paths.js";
import type { Site } from "../pieces/site.js";

/** Past this much of one write the pieces grow, or a megabyte would take minutes. */
const FINELY_CUT_BYTES = 256;
/** Each piece takes a turn of the event loop. In a busy process that adds up to seconds, and looks like a dead path. */
const MAX_CUTTING_MS = 25;

const WELL_KNOWN_FIELDS = new Set([
  "accept",
  "authorization",
  "content-encoding",
  "content-length",
  "content-type",
  "cookie",
  "date",
  "location",
  "set-cookie",
  "user-agent",
  "www-authenticate",
]);

/** Each write is flushed, so streams keep flowing. */
function compressing(name: string, coding: string, makeEncoder: () => Transform) {
  const hook: Hook = async (request, forward) => {
    const reply = await forward(request);
    if (reply.headers["content-encoding"] || request.method === "HEAD" || [204, 304].includes(reply.status)) {
      return reply;
    }
    // A failure reaches the reader through the encoder, which `pipeline` destroys.
    const body = pipeline(Readable.from(reply.body), makeEncoder(), () => {});
    return { ...reply, headers: { ...withoutLength(reply).headers, "content-encoding": coding }, body };
  };
  return defineNetwork({
    name,
    description: `HTTP/1.1 only; compresses every reply with ${name}, whatever the client accepts`,
    carriers: HTTP1_CARRIERS,
    trait: "compression",
    build: (site) => http1Path(site, hook),
  });
}

async function* inPieces(site: Site, body: Body): AsyncIterable<Buffer> {
  for await (const chunk of body) {
    const deadline = performance.now() + MAX_CUTTING_MS;
    for (let start = 0; start < chunk.length; ) {
      const late = performance.now() > deadline;
      const end = late ? chunk.length : start + site.draw(1, start < FINELY_CUT_BYTES ? 7 : 1024);
      yield chunk.subarray(start, end);
      // Without a turn of the event loop between them, Node would join the pieces again.
      await setImmediate();
      start = end;
    }
  }
}

function onReplyHeaders(change: (headers: Fields) => Fields): Hook {
  return async (request, forward) => {
    const reply = await forward(request);
    return { ...reply, headers: change(reply.headers) };
  };
}

const stripUnknownFields: Hook = async (request, forward) => {
  const strip = (fields: Fields) => keepFields(fields, (name) => WELL_KNOWN_FIELDS.has(name));
  const { status, headers, body } = await forward({ ...request, headers: strip(request.headers) });
  return { status, headers: strip(headers), body };
};

/** Says the same thing in other words: media types ignore case, and may have parameters. */
function respell(headers: Fields): Fields {
  const [type = "", ...parameters] = String(headers["content-type"] ?? "").split(";");
  const respelled = [type.toUpperCase(), ...(parameters.length > 0 ? parameters : [' charset="UTF-8"'])];
  return { ...headers, via: "1.1 gateway", ...(type && { "content-type": respelled.join(";") }) };
}

export const rewritingNetworks = [
  compressing("gzip", "gzip", () => zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH })),
  compressing("brotli", "br", () =>
    zlib.createBrotliCompress({
      flush: zlib.constants.BROTLI_OPERATION_FLUSH,
      params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 4 },
    }),
  ),
  defineNetwork({
    name: "rechunk",
    description:
      "Drops Content-Length, and passes the start of each write in pieces of 1 to 7 bytes, both ways",
    carriers: EVERY_CARRIER,
    trait: "rechunking",
    build: (site) =>
      httpPath(site, {
        async hook(request, forward) {
          const headers = keepFields(request.headers, (name) => name !== "content-length");
          const reply = await forward({ ...request, headers, body: inPieces(site, request.body) });
          return { ...withoutLength(reply), body: inPieces(site, reply.body) };
        },
      }),
  }),
  defineNetwork({
    name: "strip-headers",
    description: "Removes trailers and all but a few well-known headers, both ways",
    carriers: EVERY_CARRIER,
    trait: "rewritten_headers",
    build: (site) => httpPath(site, { hook: stripUnknownFields }),
  }),
  defineNetwork({
    name: "rewrite-content-type",
    description: "HTTP/1.1 only; puts each reply's media type in capitals, and adds a charset and Via",
    carriers: HTTP1_CARRIERS,
    trait: "rewritten_headers",
    build: (site) => http1Path(site, onReplyHeaders(respell)),
  }),
  defineNetwork({
    name: "no-keep-alive",
    description: "HTTP/1.1 only; closes the connection after every reply",
    carriers: HTTP1_CARRIERS,
    trait: "no_http2",
    build: (site) =>
      http1Path(
        site,
        onReplyHeaders((headers) => ({ ...headers, connection: "close" })),
      ),
  }),
];
