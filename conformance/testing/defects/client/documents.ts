import { create } from "@bufbuild/protobuf";
import { CompletionRequestSchema } from "../../../../gen/towline/v1/completion_pb.js";
import {
  ChangeSchema,
  DocumentRequestSchema,
  DocumentResponseSchema,
} from "../../../../gen/towline/v1/document_pb.js";
import { Code } from "../../../../gen/towline/v1/status_pb.js";
import { connect, type Edit, TextBuffer } from "../../../../reference-impl/client/index.js";
import {
  around,
  completing,
  defect,
  mistaking,
  onClient,
  reading,
  sending,
  type Wrapping,
  wrapComplete,
} from "./wrapping.js";

function rewording(from: string, to: string): Wrapping {
  return sending("document", DocumentRequestSchema, ({ body }) => {
    if (body.case === "snapshot") body.value.text = body.value.text.replaceAll(from, to);
  });
}

function splitsPairs(): Wrapping {
  let edits: Edit[] = [];
  around(TextBuffer.prototype, "applyEdits", (apply) => (made) => {
    edits = [...made];
    apply(made);
  });
  return sending("document", DocumentRequestSchema, (request) => {
    if (request.body.case !== "snapshot" || edits.length === 0) return;
    const { version, text } = request.body.value;
    const value = create(ChangeSchema, { baseVersion: version - 1, edits, length: text.length });
    request.body = { case: "change", value };
  });
}

/** It sees only the edits that it is told of, as a client that compares version numbers does. */
function trustsVersions(fromLength = 0): Wrapping {
  return onClient((client) =>
    around(client, "open", (open) => (buffer, options) => {
      let text = buffer.getText();
      buffer.onChange(() => (text = buffer.getText()));
      const [applyEdits, onChange] = [buffer.applyEdits.bind(buffer), buffer.onChange.bind(buffer)];
      const getText = () => (text.length < fromLength ? buffer.getText() : text);
      return open({ uri: buffer.uri, applyEdits, onChange, getText }, options);
    }),
  );
}

/** It compares the text alone, so it misses that the document was closed and opened again. */
function ignoresOpenings(): Wrapping {
  return completing((complete, buffer) => async (at, options) => {
    const text = buffer.getText();
    const result = await complete(at, options);
    const accept = () => {
      if (result && !result.accept() && buffer.getText() === text) buffer.applyEdits(result.edits);
      return true;
    };
    return result && Object.create(result, { accept: { value: accept }, text: { value: result.text } });
  });
}

function spoiltBySwitch(): Wrapping {
  return {
    carriers: ["sse", "poll"],
    async connect(url, options) {
      let streamed = false;
      let refused = false;
      const watching: typeof fetch = async (input, init) => {
        const reply = await fetch(input, init);
        streamed ||= reply.url.endsWith("/Events") && reply.ok;
        refused ||= reply.url.endsWith("/Events") && !reply.ok && streamed;
        return reply;
      };
      const client = await connect(url, { ...options, fetch: watching });
      wrapComplete(client, (complete) => async (at, more) => {
        const result = await complete(at, more);
        return result && refused ? { ...result, text: [...result.text].slice(0, -1).join("") } : result;
      });
      return client;
    },
  };
}

/** Either outcome is legal by itself. Only a comparison of carriers shows the defect. */
function hidesErrorsOnPoll(): Wrapping {
  return {
    async connect(url, options) {
      const client = await connect(url, options);
      if (options?.carriers?.[0] === "poll") {
        wrapComplete(client, (complete) => (at, more) => complete(at, more).catch(() => undefined));
      }
      return client;
    },
  };
}

export const documentDefects = [
  defect(["counts-code-points", "TXT-1", "conversation"], "Gives the cursor in code points", () =>
    completing(
      (complete, buffer) => (at, options) =>
        complete([...buffer.getText().slice(0, Number(at))].length, options),
    ),
  ),
  defect(["normalises-line-ends", "TXT-2", "conversation"], "Sends CRLF as LF", () =>
    rewording("\r\n", "\n"),
  ),
  defect(
    ["splits-pairs", "TXT-3", "half-pairs"],
    "Sends an edit inside a surrogate pair as it is",
    splitsPairs,
  ),
  defect(["garbles-half-pairs", "TXT-4", "half-pairs"], "Sends a lone surrogate as ?", () =>
    rewording("\ufffd", "?"),
  ),
  defect(["counts-from-zero", "DOC-1", "conversation"], "Gives its first snapshot the version 0", () =>
    sending("document", DocumentRequestSchema, ({ body }) => {
      if (body.case === "snapshot") body.value.version--;
    }),
  ),
  defect(["misstates-lengths", "DOC-2", "conversation"], "Gives a change the wrong resulting length", () =>
    sending("document", DocumentRequestSchema, ({ body }) => {
      if (body.case === "change") body.value.length++;
    }),
  ),
  defect(["ignores-resync", "DOC-5", "conversation"], "Does not answer resync", () =>
    reading("document", DocumentResponseSchema, (response) => {
      if (response.body.case === "resync") response.body = { case: undefined };
    }),
  ),
  defect(
    ["omits-accepted-range", "DOC-9", "conversation"],
    "Does not say where an accepted result lies",
    () =>
      sending("document", DocumentRequestSchema, ({ body }) => {
        if (body.case === "feedback") body.value.range = undefined;
      }),
  ),
  defect(["trusts-versions", "ANC-2", "stale-results"], "Checks anchors against what it was told", () =>
    trustsVersions(),
  ),
  defect(
    ["trusts-long-documents", "ANC-2", "long-document"],
    "Does not check a long buffer against an anchor",
    () => trustsVersions(1 << 16),
  ),
  defect(
    ["ignores-openings", "ANC-3", "stale-results"],
    "Applies a result of an earlier opening",
    ignoresOpenings,
  ),
  defect(["drops-fresh-results", "ANC-4", "conversation"], "Drops results with an emoji", () =>
    completing((complete) => async (at, options) => {
      const result = await complete(at, options);
      return result?.text.includes("😀") ? undefined : result;
    }),
  ),
  defect(["drops-empty-results", "ANC-4", "empty-results"], "Takes an empty result for none", () =>
    completing((complete) => async (at, options) => {
      const result = await complete(at, options);
      return result?.text ? result : undefined;
    }),
  ),
  defect(["ignores-anchor-range", "ANC-6", "bad-edits"], "Lets edits reach outside the anchor's range", () =>
    reading("document", DocumentResponseSchema, ({ body }) => {
      const anchor = body.case === "suggestion" ? body.value.anchor : undefined;
      if (anchor?.range) Object.assign(anchor.range, { start: 0, end: anchor.length });
    }),
  ),
  defect(["miscomputes-crc", "CMP-1", "conversation"], "Leaves out the CRC's last inversion", () =>
    sending("completion", CompletionRequestSchema, ({ anchor }) => {
      if (anchor) anchor.crc32 = ~anchor.crc32 >>> 0;
    }),
  ),
  defect(["skips-long-crcs", "CMP-1", "long-document"], "Sends no CRC for a long document", () =>
    sending("completion", CompletionRequestSchema, ({ anchor }) => {
      if (anchor && anchor.length > 1 << 16) anchor.crc32 = 0;
    }),
  ),
  defect(["ignores-failures", "CMP-14", "conversation"], "Presents a result that ended with INTERNAL", () =>
    mistaking(Code.INTERNAL, Code.OK),
  ),
  defect(
    ["spoilt-by-switch", "CHN-10", "fallback-equivalence"],
    "Cuts results short once it has left sse",
    spoiltBySwitch,
  ),
  defect(
    ["hides-errors-on-poll", "SES-5", "fallback-equivalence"],
    "Reports no errors on poll",
    hidesErrorsOnPoll,
  ),
];
