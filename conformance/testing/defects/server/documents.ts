import { crc32 } from "node:zlib";
import { fromBinary } from "@bufbuild/protobuf";
import {
  CompletionRequestSchema,
  CompletionResponseSchema,
} from "../../../../gen/towline/v1/completion_pb.js";
import {
  type Change,
  DocumentRequestSchema,
  DocumentResponseSchema,
} from "../../../../gen/towline/v1/document_pb.js";
import { Code } from "../../../../gen/towline/v1/status_pb.js";
import type { Chunks } from "../../../../gen/towline/v1/text_pb.js";
import { ChunkWriter } from "../../../../reference-impl/exchanges/chunks.js";
import { type AgentDocument, createServer, TowlineError } from "../../../../reference-impl/server/index.js";
import { Channel } from "../../../../reference-impl/session/channel.js";
import { around, ON_DUPLEX, reading, sending } from "../patches.js";
import { awaitingFinish, defect, never, recoding, withOptions } from "./wrapping.js";

function changing(change: (change: Change) => unknown) {
  return reading(
    "document",
    DocumentRequestSchema,
    ({ body }) => body.case === "change" && change(body.value),
  );
}

function chunking(change: (chunks: Chunks) => unknown) {
  return sending("completion", CompletionResponseSchema, ({ chunks }) => void (chunks && change(chunks)));
}

function trustsVersions(fromLength = 1) {
  const latest = new Map<number, AgentDocument>();
  reading("completion", CompletionRequestSchema, ({ anchor }) => {
    const { text = "" } = latest.get(anchor?.version ?? 0) ?? {};
    if (anchor && text.length >= fromLength)
      Object.assign(anchor, { length: text.length, crc32: crc32(text) });
  });
  return {
    ...ON_DUPLEX,
    ...withOptions(() => ({ onChange: ({ document }) => void latest.set(document.version, document) })),
  };
}

export const documentDefects = [
  defect(["counts-bytes", "TXT-1", "mirror-text"], "Takes the offsets of edits for bytes of UTF-8", () => {
    let bytes = Buffer.alloc(0);
    const offset = (count: number) => bytes.subarray(0, count).toString().length;
    return reading("document", DocumentRequestSchema, ({ body }) => {
      if (body.case === "snapshot") bytes = Buffer.from(body.value.text);
      for (const edit of body.case === "change" ? body.value.edits : [])
        Object.assign(edit, { start: offset(edit.start), end: offset(edit.end) });
    });
  }),
  defect(["normalises-lines", "TXT-2", "mirror-text"], "Turns CRLF into LF", () =>
    reading("document", DocumentRequestSchema, ({ body }) => {
      if (body.case === "snapshot") body.value.text = body.value.text.replaceAll("\r\n", "\n");
    }),
  ),
  defect(["splits-pairs", "TXT-3", "surrogates"], "Makes a chunk of each code unit", () =>
    chunking(
      (chunks) =>
        chunks.text.length > 1 && Object.assign(chunks, { lengths: Array(chunks.text.length).fill(1) }),
    ),
  ),
  defect(["marks-lone-halves", "TXT-4", "surrogates"], "Sends a lone surrogate as a question mark", () =>
    chunking((chunks) => (chunks.text = chunks.text.replaceAll("\ufffd", "?"))),
  ),
  defect(["swaps-insertions", "DOC-3", "mirror-text"], "Applies insertions at one offset back to front", () =>
    changing(({ edits }) => edits.reverse().sort((a, b) => a.start - b.start)),
  ),
  defect(
    ["never-resyncs", "DOC-4", "misfit-changes"],
    "Does not ask for the text after a change that does not fit",
    () => sending("document", DocumentResponseSchema, () => []),
  ),
  defect(
    ["takes-old-snapshots", "DOC-6", "bad-messages"],
    "Takes a snapshot whose version is not a new one",
    () => {
      let versions = 0;
      return reading(
        "document",
        DocumentRequestSchema,
        ({ body }) => body.case === "snapshot" && Object.assign(body.value, { version: ++versions }),
      );
    },
  ),
  defect(["misnames-closes", "DOC-7", "mirror-text"], "Answers a document's finish with CANCELLED", () =>
    recoding("document", Code.OK, Code.CANCELLED),
  ),
  defect(
    ["refuses-feedback", "DOC-11", "misfit-changes"],
    "Ends a document over feedback that it cannot use",
    () =>
      around(Channel.prototype, "read", (read, channel) => () => {
        const bytes = read();
        const useless =
          bytes &&
          channel.kind === "document" &&
          fromBinary(DocumentRequestSchema, bytes).body.case === "feedback";
        if (useless) channel.end(new TowlineError("invalid_argument", "no such result"));
        return useless ? undefined : bytes;
      }),
  ),
  defect(["misanchors", "ANC-1", "one-result"], "Anchors a result to the next version", () =>
    sending("completion", CompletionResponseSchema, ({ anchor }) => anchor && anchor.version++),
  ),

  defect(["awaits-finish", "CMP-2", "unfinished-request"], "Reads a request only after its finish", () =>
    awaitingFinish("completion"),
  ),
  defect(
    ["refuses-early-requests", "CMP-3", "waiting-requests"],
    "Ends a request for a coming version as stale",
    () =>
      reading(
        "completion",
        CompletionRequestSchema,
        ({ anchor }) => anchor?.document === 1 && Object.assign(anchor, { version: 0 }),
      ),
  ),
  defect(
    ["misnames-stale", "CMP-4", "waiting-requests"],
    "Ends a request for a closed document with NOT_FOUND",
    () => recoding("completion", Code.STALE, Code.NOT_FOUND),
  ),
  defect(
    ["trusts-versions", "CMP-5", "stale-discard"],
    "Takes a request's version for proof of its text",
    () => trustsVersions(),
  ),
  defect(
    ["trusts-long-documents", "CMP-5", "long-document"],
    "Does not check the CRC of a long document",
    () => trustsVersions(1 << 16),
  ),
  defect(
    ["misnames-bad-requests", "CMP-6", "bad-messages"],
    "Ends a request without an anchor as stale",
    () => recoding("completion", Code.INVALID_ARGUMENT, Code.STALE),
  ),
  defect(
    ["reads-latest-text", "CMP-7", "stale-discard"],
    "Its producer reads the mirror as it is now",
    () => ({
      createServer: (options) =>
        createServer({
          ...options,
          complete({ document, offset, signal, session }) {
            const latest = () => session.documents.find(({ uri }) => uri === document.uri) ?? document;
            const view = {
              uri: document.uri,
              slice: (start?: number) => document.slice(start),
              get text() {
                return latest().text;
              },
            };
            return options.complete({ document: view, offset, signal });
          },
        }),
    }),
  ),
  defect(
    ["starts-cancelled-work", "CMP-9", "queue"],
    "Runs the producer of a request that was cancelled in the queue",
    () =>
      withOptions(({ complete }) => {
        let first: AgentDocument | undefined;
        const offsets = new Map<number, number>();
        around(Channel.prototype, "read", (read, { id, kind }) => () => {
          const bytes = read();
          if (bytes && kind === "completion")
            offsets.set(id, fromBinary(CompletionRequestSchema, bytes).anchor?.range?.start ?? 0);
          return bytes;
        });
        around(Channel.prototype, "handleCancel", (cancel, { id }) => () => {
          cancel();
          if (first) void complete({ document: first, offset: offsets.get(id) ?? 0, signal: never() }).next();
        });
        return {
          onChange({ session }) {
            [first] = session.documents;
          },
        };
      }),
  ),
  defect(["omits-anchor", "CMP-11", "one-result"], "Sends a result without its anchor", () =>
    sending("completion", CompletionResponseSchema, (response) => (response.anchor = undefined)),
  ),
  defect(["numbers-from-one", "CMP-12", "one-result"], "Numbers chunks from 1", () =>
    chunking((chunks) => chunks.first++),
  ),
  defect(["sends-halves", "CMP-13", "surrogates"], "Sends half a pair at once", () =>
    around(ChunkWriter.prototype, "write", (write) => (token) => write(token.toWellFormed())),
  ),
];
