import { collect } from "../pieces/bodies.js";
import { defineNetwork, HTTP1_CARRIERS, POLL_ONLY } from "../pieces/define-network.js";
import { onReplyBody } from "../pieces/hooks.js";
import type { Body } from "../pieces/http-message.js";
import { httpPath } from "../pieces/paths.js";

const STREAMED_BYTES = 2048;
const BLOCK_BYTES = 4096;

/** Given the bytes held, the latest write among them and the bytes passed so far, how many to pass now. */
type Release = (state: { held: number; latest: number; passed: number }) => number;

/** Whatever is still held leaves when the body ends. */
async function* holding(body: Body, release: Release): AsyncIterable<Buffer> {
  let chunks: Buffer[] = [];
  let held = 0;
  let passed = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    held += chunk.length;
    const count = release({ held, latest: chunk.length, passed });
    if (count > 0) {
      const bytes = Buffer.concat(chunks);
      chunks = [bytes.subarray(count)];
      held -= count;
      passed += count;
      yield bytes.subarray(0, count);
    }
  }
  yield Buffer.concat(chunks);
}

function holdingNetwork(name: string, description: string, release: Release) {
  return defineNetwork({
    name,
    description,
    carriers: POLL_ONLY,
    trait: "buffering",
    build: (site) => httpPath(site, { hook: onReplyBody((body) => holding(body, release)) }),
  });
}

export const bufferingNetworks = [
  holdingNetwork("buffer-body", "Passes a reply's headers at once, and its body only when it ends", () => 0),
  holdingNetwork(
    "buffer-one-write",
    "Holds each write of a reply until the next one, as a compressor may",
    ({ held, latest }) => held - latest,
  ),
  holdingNetwork(
    "buffer-after-first",
    "Passes a reply's first write, and holds the rest until it ends",
    ({ held, passed }) => (passed === 0 ? held : 0),
  ),
  holdingNetwork(
    "buffer-after-2k",
    "Streams a reply's first 2 KiB, and holds the rest until it ends",
    ({ held, passed }) => Math.min(held, STREAMED_BYTES - passed),
  ),
  holdingNetwork(
    "buffer-blocks",
    "Passes a reply in whole blocks of 4 KiB",
    ({ held }) => held - (held % BLOCK_BYTES),
  ),
  defineNetwork({
    name: "buffer-uploads",
    description: "Passes a request on only when it ends, and streams replies",
    carriers: HTTP1_CARRIERS,
    trait: "upload_buffering",
    build: (site) =>
      httpPath(site, {
        hook: async (request, forward) => forward({ ...request, body: [await collect(request.body)] }),
      }),
  }),
];
