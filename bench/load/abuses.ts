import type { MessageInitShape } from "@bufbuild/protobuf";
import { DocumentRequestSchema, DocumentResponseSchema } from "../../gen/towline/v1/document_pb.js";
import { TaskRequestSchema } from "../../gen/towline/v1/task_pb.js";
import { ToolRequestSchema } from "../../gen/towline/v1/tool_pb.js";
import { envelope } from "../../reference-impl/carriers/duplex/envelope.js";
import type { Job } from "./node.js";
import { type Body, MIB, message, opening, type RawEnd } from "./raw-end.js";
import { range } from "./run.js";

export interface Abuse {
  /** `refused`: the other end has to say `resource_exhausted`. `held`: it may instead just stay within its bounds. */
  readonly expected: "refused" | "held";
  /** Sends about `mib` MiB at most. */
  play(end: RawEnd, mib: number): Promise<void>;
}

const block = new Uint8Array(MIB / 2).fill(120);
const words = "x".repeat(MIB / 2);
const EMPTY: Body = { case: "message", value: new Uint8Array() };
/** The channels that victim.ts opens, in order. */
const VICTIM = { document: 1, task: 3, pipe: 5 };

/** Makes the other end produce without end: tasks of a server, or a pipe's input and tools' results of a client. */
async function askForEverything(end: RawEnd, mib: number): Promise<void> {
  const job: Job = { id: "", tokens: 2 ** 30, gapMs: 0 };
  const request =
    end.role === "client"
      ? [opening("task"), message(TaskRequestSchema, { prompt: JSON.stringify(job) })]
      : [
          opening("tool"),
          message(ToolRequestSchema, { task: VICTIM.task, name: "read", argumentsJson: "{}" }),
        ];
  if (end.role === "server") await end.send({ credits: [{ channel: VICTIM.pipe, limitBytes: 2n ** 40n }] });
  await end.repeat(Math.min(2 * mib, 1000), () => end.frames(end.nextChannel(), ...request));
}

/** A channel on which the other end takes messages. */
async function readChannel(end: RawEnd): Promise<number> {
  const channel = end.role === "client" ? end.nextChannel() : VICTIM.document;
  if (end.role === "client") await end.frames(channel, opening("document"));
  return channel;
}

type DocumentBody = MessageInitShape<typeof DocumentRequestSchema>["body"];
const SNAPSHOT: DocumentBody = { case: "snapshot", value: { version: 1, text: words } };

function openDocuments(end: RawEnd, mib: number, ...bodies: DocumentBody[]): Promise<void> {
  const [first = EMPTY, ...rest] = bodies.map((body) => message(DocumentRequestSchema, { body }));
  return end.repeat(2 * mib, async () => {
    const channel = end.nextChannel();
    let granted = rest.length === 0;
    end.onBatch = ({ credits }) => {
      granted ||= credits.some((credit) => credit.channel === channel);
    };
    await end.frames(channel, opening("document"), first);
    await end.until(() => granted);
    if (rest.length > 0) await end.frames(channel, ...rest);
  });
}

/** What either end can do to the other. */
const EITHER: Record<string, Abuse> = {
  "never reads": {
    expected: "held",
    async play(end, mib) {
      end.input.pause();
      await askForEverything(end, mib);
    },
  },
  "never acknowledges": { expected: "held", play: askForEverything },
  "withholds frame 1": {
    expected: "held",
    async play(end, mib) {
      end.sequence = 1;
      await end.repeat(4, () => end.frames(1, ...range(10_000).map(() => EMPTY)));
      await end.repeat(2 * mib, () => end.frames(1, { case: "message", value: block }));
    },
  },
  "endless message": {
    expected: "refused",
    async play(end) {
      const channel = await readChannel(end);
      await end.repeat(100, () => end.frames(channel, { case: "fragment", value: block }));
    },
  },
  "flood of channels": {
    expected: "refused",
    async play(end) {
      const kind = end.role === "client" ? "document" : "tool";
      await end.repeat(2000, () => end.frames(end.nextChannel(), opening(kind)));
    },
  },
  "a million empty frames": {
    expected: "held",
    play(end) {
      // The batch field, its length of 2^21 as a varint, and that many bytes of empty frames.
      const head = [end.role === "client" ? 0x1a : 0x0a, 0x80, 0x80, 0x80, 0x01];
      return end.write(envelope(Buffer.concat([Buffer.from(head), Buffer.alloc(2 * MIB, "\x0a\x00")])));
    },
  },
};

export const ABUSES_OF_A_SERVER: Record<string, Abuse> = {
  ...EITHER,
  "flood of signals": {
    expected: "refused",
    play: (end) => end.repeat(1000, () => end.send({ ping: 1, blocked: range(1000) })),
  },
  "unread bytes in large batches": {
    expected: "held",
    async play(end, mib) {
      const channel = end.nextChannel();
      await end.frames(channel, opening("load.unread"));
      const repeated = { sequence: 1, channel, body: { case: "message", value: block } } as const;
      const small = { case: "message", value: block.subarray(0, 100) } as const;
      await end.repeat(2 * mib, () =>
        end.send({ frames: [repeated, { sequence: ++end.sequence, channel, body: small }] }),
      );
    },
  },
  "documents with long names": {
    expected: "held",
    play: (end, mib) => openDocuments(end, mib, { case: "snapshot", value: { version: 1, uri: words } }),
  },
  "documents cut down to a slice": {
    expected: "held",
    play(end, mib) {
      const change = { baseVersion: 1, edits: [{ start: 100, end: words.length }], length: 100 };
      return openDocuments(end, mib, SNAPSHOT, { case: "change", value: change });
    },
  },
  "documents without end": { expected: "held", play: (end, mib) => openDocuments(end, mib, SNAPSHOT) },
};

export const ABUSES_OF_A_CLIENT: Record<string, Abuse> = {
  ...EITHER,
  "flood of resyncs": {
    expected: "held",
    play(end) {
      const resync = message(DocumentResponseSchema, {
        body: { case: "resync", value: { version: 2 ** 31 } },
      });
      return end.repeat(2000, () => end.frames(VICTIM.document, resync));
    },
  },
  "large tool calls, cancelled": {
    expected: "held",
    play(end, mib) {
      const call = message(ToolRequestSchema, {
        task: VICTIM.task,
        name: "none",
        argumentsJson: JSON.stringify({ words }),
      });
      return end.repeat(2 * mib, async () => {
        const channel = end.nextChannel();
        await end.frames(channel, opening("tool"), call);
        await end.send({ cancels: [channel] });
      });
    },
  },
};
