import { DocumentRequestSchema } from "../../gen/towline/v1/document_pb.js";
import type { ServerStage } from "../oracle/play.js";
import { ServerDocument } from "../oracle/server-document.js";
import { ServerPlay } from "../oracle/server-play.js";
import { withServer } from "../oracle/server-session.js";
import type { PeerChannel } from "../peer/channel.js";
import { codeName } from "../peer/wire.js";
import { expectEqual } from "../watch.js";
import { type Check, fixed } from "./check.js";
import { serverProperties } from "./properties.js";
import { requestChecks } from "./server-requests.js";
import { expectRefusal, sessionChecks } from "./session-rules.js";

const exchanges = ["document", "completion"];

function snapshot(channel: PeerChannel, version: number): void {
  channel.send(DocumentRequestSchema, { body: { case: "snapshot", value: { uri: "file:///bad", version } } });
}

/** The rule, the kind of channel, what is wrong, and how to do it. */
const BAD_MESSAGES: readonly (readonly [string, string, string, (channel: PeerChannel) => void])[] = [
  [
    "CHN-9",
    "document",
    "a message that cannot be decoded",
    (channel) => channel.sendBytes(Buffer.alloc(9, 0xff)),
  ],
  [
    "DOC-6",
    "document",
    "a change before the snapshot",
    (channel) => channel.send(DocumentRequestSchema, { body: { case: "change", value: { baseVersion: 1 } } }),
  ],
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
];

const badMessages = fixed<ServerStage>(
  {
    id: "bad-messages",
    summary: "A message that breaks its exchange's rules ends that channel and nothing else",
    rules: ["CHN-9", "DOC-6", "CMP-6"],
    needs: { exchanges },
  },
  (stage) =>
    withServer(stage, {}, async (session) => {
      const bystander = new ServerDocument(session, "file:///bystander");
      for (const [rule, kind, name, commit] of BAD_MESSAGES) {
        const channel = session.peer.open(kind);
        commit(channel);
        const code = await session.watch.until(rule, `an end after ${name}`, () => channel.code);
        expectEqual(rule, `the end after ${name}`, code, "INVALID_ARGUMENT");
      }
      await bystander.probe();
    }),
);

const messageLimit = fixed<ServerStage>(
  {
    id: "message-limit",
    summary: "A message past the stated limit closes the session",
    rules: ["LIM-4"],
    needs: { exchanges: ["document"] },
  },
  (stage) =>
    withServer(stage, {}, async ({ peer, watch }) => {
      peer.mayClose = true;
      peer.open("document").sendBytes(new Uint8Array(peer.terms.limits.maxMessageBytes + 1));
      const code = codeName(await watch.until("LIM-4", "close after too long a message", () => peer.closed));
      // A server need not give its reason on every request (SES-21), but then the session is gone.
      if (code !== "SESSION_LOST") {
        expectEqual("LIM-4", "the code after too long a message", code, "RESOURCE_EXHAUSTED");
      }
    }),
);

const grantsCredit = fixed<ServerStage>(
  {
    id: "grants-credit",
    summary: "Credit is granted as messages are consumed, and again when it was lost",
    rules: ["CRD-2", "CRD-3", "CRD-5"],
    needs: { exchanges },
  },
  (stage) =>
    withServer(stage, { tight: true }, async (session) => {
      const { peer, watch } = session;
      peer.hearsCredit = false;
      const document = new ServerDocument(session, "file:///credit");
      document.report(document.buffer.perform({ do: "edit", text: ["x".repeat(200)] }));
      await watch.until("CRD-3", "credit for a document that is being read", () => peer.unheardCredits > 0);
      await watch.until("CRD-5", "credit again, in answer to blocked", () => peer.unheardCredits > 2);
      peer.hearsCredit = true;
      await document.probe();
    }),
);

const obeysCredit = fixed<ServerStage>(
  {
    id: "obeys-credit",
    summary: "A result without credit waits, says so, holds up nothing else, and can be cancelled",
    rules: ["CRD-1", "CRD-4", "CRD-6", "CAN-5"],
    needs: { exchanges, adapter: true },
  },
  (stage) =>
    withServer(stage, { tight: true }, async (session) => {
      const { peer, watch } = session;
      const play = new ServerPlay(session);
      const text = ["x".repeat(100), "y".repeat(100), "z"];
      peer.grantsCredit = false;
      try {
        await play.run([{ do: "complete", document: 0, text }]);
        const { running } = play.slot(0);
        await play.releaseNext(0);
        await play.releaseAll();
        // A server that sends the whole result as one message needs no more credit, and just ends.
        await watch.until(
          "CRD-4",
          "blocked, again and again",
          () => (running?.channel.blockedSignals ?? 0) >= 2 || running?.channel.code,
        );
        await expectRefusal(session, "CRD-6");
        running?.channel.cancel();
        await watch.until("CAN-5", "a cancelled channel to end without credit", () => running?.channel.code);
      } finally {
        await play.releaseAll();
      }
    }),
);

export const serverChecks: readonly Check<ServerStage>[] = [
  ...requestChecks,
  ...sessionChecks<ServerStage>((stage, use) => withServer(stage, {}, use)),
  badMessages,
  messageLimit,
  grantsCredit,
  obeysCredit,
  ...serverProperties,
];
