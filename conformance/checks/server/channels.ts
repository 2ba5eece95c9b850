import { create } from "@bufbuild/protobuf";
import { DocumentRequestSchema } from "../../../gen/towline/v1/document_pb.js";
import { Code, StatusSchema } from "../../../gen/towline/v1/status_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { ServerDocument } from "../../oracle/server-document.js";
import { GATE, Scripts, say } from "../../oracle/server-scripts.js";
import { type ServerSession, withServer } from "../../oracle/server-session.js";
import type { PeerChannel } from "../../peer/channel.js";
import type { PeerSession } from "../../peer/session.js";
import { encode } from "../../peer/wire.js";
import { blame, expectClose, expectRefusal, harmless, unknownBody } from "../barriers.js";
import { type Check, fixed } from "../check.js";
import { COMPLETIONS, onSession, SCRIPTS } from "./sessions.js";

const BYTES = new Uint8Array(1);
/** The rules under which a server fails that cannot read a document's messages. */
const UNREAD = ["DOC-3", "DOC-4", "DOC-7", "CMP-5", "CMP-6", "CHN-10"];

/** Each is given a completion channel whose request is waiting, and has not been followed by `finish`. */
const VIOLATIONS: Record<string, (peer: PeerSession, channel: PeerChannel) => void> = {
  "a message after finish": (peer, channel) => {
    channel.finish();
    peer.forge(channel.id, { case: "message", value: BYTES });
  },
  "a finish inside a message": (peer, channel) => {
    peer.forge(channel.id, { case: "fragment", value: BYTES });
    channel.finish();
  },
  "an end from the opener": (peer, { id }) =>
    peer.forge(id, { case: "end", value: create(StatusSchema, { code: Code.OK }) }),
};

const channelErrors = fixed<ServerStage>(
  {
    id: "channel-errors",
    summary: "A frame that an open channel may not have closes the session",
    rules: ["SES-23"],
    needs: COMPLETIONS,
  },
  async (stage) => {
    for (const [name, commit] of Object.entries(VIOLATIONS)) {
      await withServer(stage, {}, async (session) => {
        const document = new ServerDocument(session, "file:///waiting");
        commit(
          session.peer,
          document.request({ ...document.stamp, version: 2 }, { start: 0, end: 0 }, { finish: false }),
        );
        await expectClose(session, "SES-23", name, "PROTOCOL_ERROR");
      });
    }
  },
);

const limits = fixed<ServerStage>(
  {
    id: "message-limit",
    summary: "A message or a channel past the stated limit closes the session",
    rules: ["LIM-4"],
    needs: { exchanges: ["document"] },
  },
  async (stage) => {
    await withServer(stage, {}, async (session) => {
      session.peer.open("document").sendBytes(new Uint8Array(session.peer.terms.limits.maxMessageBytes + 1));
      await expectClose(session, "LIM-4", "too long a message", "RESOURCE_EXHAUSTED");
    });
    await withServer(stage, { limits: { maxChannels: 4 } }, async (session) => {
      for (let count = 0; count <= session.peer.terms.limits.maxChannels; count++) {
        session.peer.open("document");
      }
      await expectClose(session, "LIM-4", "too many channels", "RESOURCE_EXHAUSTED");
    });
  },
);

/** Messages in both directions, with no script. `between` may add some of its own. */
async function converse(session: ServerSession, between?: (channel: PeerChannel) => void): Promise<void> {
  const document = new ServerDocument(session, "file:///forms");
  between?.(document.channel);
  await document.probe();
  document.buffer.perform({ do: "shift" });
  await document.disagree("DOC-4", () => document.report(document.buffer.perform({ do: "edit" })));
  await document.close();
}

/** A message with only an unknown body, and a known one with an unknown field. */
function sendUnknown(channel: PeerChannel, json: boolean): void {
  const known = encode(DocumentRequestSchema, { body: { case: "feedback", value: {} } }, json);
  const field = unknownBody(json);
  channel.sendBytes(field);
  channel.sendBytes(Buffer.concat(json ? [Buffer.from('{"unknown":1,'), known.subarray(1)] : [known, field]));
}

const messageForms = fixed<ServerStage>(
  {
    id: "message-forms",
    summary: "Messages mean the same in fragments, in JSON and with unknown fields",
    rules: ["SES-3", "CHN-10", "VER-3"],
    needs: COMPLETIONS,
  },
  async (stage) => {
    await withServer(stage, {}, converse);
    await blame("CHN-10", "fragments", UNREAD, () => withServer(stage, { fragments: true }, converse));
    await blame("SES-3", "JSON", UNREAD, () => withServer(stage, { json: true }, converse));
    for (const json of [false, true]) {
      await blame("VER-3", "unknown fields", UNREAD, () =>
        withServer(stage, { json }, (session) => converse(session, (channel) => sendUnknown(channel, json))),
      );
    }
  },
);

const grantsCredit = onSession(
  {
    id: "grants-credit",
    summary: "Credit is granted as messages are consumed, and again when it was lost",
    rules: ["CRD-2", "CRD-3", "CRD-5"],
    needs: COMPLETIONS,
  },
  { tight: true },
  async (session) => {
    const { peer, watch } = session;
    await expectRefusal(session);
    peer.hearsCredit = false;
    const document = new ServerDocument(session, "file:///credit");
    document.report(document.buffer.perform({ do: "edit", text: ["x".repeat(200)] }));
    await harmless("CRD-2", "a message that passes the limit", async () => {
      await watch.until("CRD-3", "credit for a document that is being read", () => peer.unheardCredits > 0);
      await watch.until("CRD-5", "credit again, in answer to blocked", () => peer.unheardCredits > 2);
      peer.hearsCredit = true;
      await document.probe();
    });
  },
);

const obeysCredit = onSession(
  {
    id: "obeys-credit",
    summary: "A result without credit waits, says so, holds up nothing else, and can be cancelled",
    rules: ["CRD-1", "CRD-4", "CRD-6", "CAN-5"],
    needs: SCRIPTS,
  },
  { tight: true, limits: { maxMessageBytes: 1024 } },
  async (session) => {
    const { peer, watch } = session;
    peer.grantsCredit = false;
    // The result is longer than a message may be, so it cannot do with its first credit.
    const document = new ServerDocument(session, "file:///credit");
    const echo = { case: "echo", value: {} } as const;
    const { channel } = new Scripts(session).write(document, Array(8).fill(echo))();
    await watch.until("CRD-4", "blocked, again and again", () => channel.blockedSignals >= 2 || channel.code);
    await expectRefusal(session, "CRD-6");
    channel.cancel();
    await watch.until("CAN-5", "a cancelled channel to end without credit", () => channel.code);
  },
);

/** The peer watches the limits all along. This gives the server cause to pass each. */
const keepsLimits = onSession(
  {
    id: "keeps-limits",
    summary: "A long result stays within the batch, the window and the message limit",
    rules: ["LIM-1"],
    needs: SCRIPTS,
  },
  { limits: { maxBatchBytes: 2048, windowBytes: 4096, maxMessageBytes: 4096 } },
  async (session) => {
    const { peer, watch } = session;
    const scripts = new Scripts(session);
    const document = new ServerDocument(session, "file:///long");
    const request = scripts.write(document, [GATE, say("a"), { case: "echo", value: {} }]);
    for (let count = 0; count < 4; count++) {
      const end = document.buffer.text.length;
      document.edit({ start: end, end, text: "x".repeat(3000) });
    }
    const run = request();
    await scripts.started("DOC-3", "a request", run);
    const next = peer.ack + 1;
    let copies = 0;
    peer.hears = (batch) => {
      copies += batch.frames.filter(({ sequence }) => sequence === next).length;
      return { ...batch, frames: [] };
    };
    await scripts.release(run);
    await watch.until("SES-11", "an unacknowledged frame, again and again", () => copies > 2);
    peer.hears = (batch) => batch;
    // A server may also fail a result whose chunk does not fit in a message.
    await watch.until("SES-11", "the result to end", () => run.channel.code);
  },
);

export const channelChecks: readonly Check<ServerStage>[] = [
  channelErrors,
  limits,
  messageForms,
  grantsCredit,
  obeysCredit,
  keepsLimits,
];
