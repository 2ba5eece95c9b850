import { DocumentRequestSchema, Verdict } from "../../../gen/towline/v1/document_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { ServerDocument } from "../../oracle/server-document.js";
import { type Edit, FIRST_TEXT, LONG_TEXT, needRoomForLongText } from "../../oracle/text.js";
import type { PeerChannel } from "../../peer/channel.js";
import { blame, expectEnd } from "../barriers.js";
import type { Check } from "../check.js";
import { COMPLETIONS, onSession } from "./sessions.js";

function snapshot(channel: PeerChannel, version: number): void {
  channel.send(DocumentRequestSchema, { body: { case: "snapshot", value: { uri: "file:///bad", version } } });
}

function accept(channel: PeerChannel, end: number): void {
  const result = { case: "completion", value: 4001 } as const;
  const value = { result, verdict: Verdict.ACCEPTED, range: { start: 0, end } };
  channel.send(DocumentRequestSchema, { body: { case: "feedback", value } });
}

/** The rule, the kind of channel, what is wrong, and how to do it. */
const BAD_MESSAGES: readonly (readonly [string, string, string, (channel: PeerChannel) => void])[] = [
  [
    "DOC-6",
    "document",
    "a change before the snapshot",
    (channel) => channel.send(DocumentRequestSchema, { body: { case: "change", value: { baseVersion: 1 } } }),
  ],
  ["DOC-6", "document", "feedback before the snapshot", (channel) => accept(channel, 0)],
  ["DOC-6", "document", "a snapshot of version 0", (channel) => snapshot(channel, 0)],
  [
    "DOC-6",
    "document",
    "two snapshots of one version",
    (channel) => {
      snapshot(channel, 2);
      snapshot(channel, 2);
    },
  ],
  ["CMP-6", "completion", "finish before a request", (channel) => channel.finish()],
  ["CMP-6", "completion", "a request without an anchor", (channel) => channel.sendBytes(new Uint8Array())],
  [
    "CHN-9",
    "document",
    "a message that cannot be decoded",
    (channel) => channel.sendBytes(Buffer.alloc(9, 0xff)),
  ],
];

const badMessages = onSession(
  {
    id: "bad-messages",
    summary: "A message that breaks its exchange's rules ends that channel and nothing else",
    rules: ["CHN-9", "DOC-6", "CMP-6", "CHN-6"],
    needs: COMPLETIONS,
  },
  {},
  async (session) => {
    const bystander = new ServerDocument(session, "file:///bystander");
    for (const [rule, kind, name, commit] of BAD_MESSAGES) {
      const channel = session.peer.open(kind);
      commit(channel);
      await blame(rule, name, ["SES-16"], () =>
        expectEnd(session, rule, `a channel with ${name}`, channel, "INVALID_ARGUMENT"),
      );
    }
    await bystander.probe();
  },
);

/** Each text adds one difficulty to the one before, so the first that fails names its rule. All are 8 long or more. */
const TEXTS = [
  ["DOC-3", "plain text", "abcdefgh"],
  ["TXT-1", "characters of several bytes and of two code units", "é😀bc𝒳e"],
  ["TXT-2", "text that could be normalised", "\ufeffa\r\nb\rc\0\u2028e\u0301"],
] as const;

const mirrorText = onSession(
  {
    id: "mirror-text",
    summary: "The mirror counts UTF-16 code units, normalises nothing, and applies a change's edits together",
    rules: ["DOC-3", "DOC-7", "TXT-1", "TXT-2"],
    needs: COMPLETIONS,
  },
  {},
  async (session) => {
    for (const [rule, what, text] of TEXTS) {
      await blame(rule, what, ["DOC-3"], async () => {
        const document = new ServerDocument(session, "file:///text", text);
        await document.probe();
        document.edit(
          { start: 0, end: 1, text },
          { start: 4, end: 4, text: "1" },
          { start: 4, end: 4, text: "2" },
          { start: 7, end: 8, text: "" },
        );
        await document.probe();
        await document.close();
      });
    }
  },
);

const longDocument = onSession(
  {
    id: "long-document",
    summary: "The CRC of a long document covers all of it, and is checked",
    rules: ["DOC-3", "CMP-5"],
    needs: COMPLETIONS,
  },
  { limits: { maxMessageBytes: LONG_TEXT.maxMessageBytes } },
  async (session) => {
    needRoomForLongText(session.peer.terms);
    const document = new ServerDocument(session, "file:///long", LONG_TEXT.piece.repeat(LONG_TEXT.pieces));
    await document.probe();
    const { length } = document.buffer.text;
    document.buffer.apply([{ start: length - 1, end: length, text: "!" }]);
    await document.disagree("CMP-5", () => {
      // With a range past the end, a server that misses the change starts no work either.
      const channel = document.request(document.stamp, { start: length + 1, end: length + 1 });
      return expectEnd(session, "CMP-5", "a request whose text differs at its very end", channel, "STALE");
    });
    await document.probe();
  },
);

const PAIR = FIRST_TEXT.indexOf("😀");
const END = FIRST_TEXT.length;

/** Each keeps the text's length, so only its own fault gives it away. */
const MISFITS: readonly (readonly Edit[])[] = [
  [{ start: END, end: END + 1, text: "x" }],
  [{ start: PAIR + 1, end: PAIR + 2, text: "x" }],
  [
    { start: 1, end: 3, text: "xy" },
    { start: 2, end: 4, text: "xy" },
  ],
  [
    { start: 3, end: 4, text: "x" },
    { start: 1, end: 2, text: "y" },
  ],
];

const misfits = onSession(
  {
    id: "misfit-changes",
    summary: "A change that does not fit is answered with resync, and useless feedback does no harm",
    rules: ["DOC-4", "DOC-11"],
    needs: COMPLETIONS,
  },
  {},
  async (session) => {
    const document = new ServerDocument(session, "file:///misfit");
    const { channel } = document;
    await document.disagree("DOC-4", () => document.report({ start: 0, end: 0, text: "longer" }));
    for (const edits of MISFITS) {
      await document.disagree("DOC-4", () => document.report(...edits));
    }
    await document.probe();
    await blame("DOC-11", "useless feedback", ["DOC-3", "DOC-7", "SES-16"], async () => {
      accept(channel, END + 1);
      document.edit({ start: 0, end: 0, text: "x" });
      await document.probe();
      await document.disagree("DOC-4", () => {
        document.report({ start: 0, end: 0, text: "longer" });
        accept(channel, 1);
      });
      await document.probe();
      await document.close();
    });
  },
);

export const documentChecks: readonly Check<ServerStage>[] = [badMessages, mirrorText, longDocument, misfits];
