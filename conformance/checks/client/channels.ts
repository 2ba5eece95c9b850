import { create } from "@bufbuild/protobuf";
import { FinishSchema } from "../../../gen/towline/v1/batch_pb.js";
import { Code } from "../../../gen/towline/v1/status_pb.js";
import { ClientDocument } from "../../oracle/client-document.js";
import { ClientPlay } from "../../oracle/client-play.js";
import { type ClientSession, numbers, withClient } from "../../oracle/client-session.js";
import type { ClientStage } from "../../oracle/play.js";
import { LIMIT_FLOORS } from "../../peer/terms.js";
import { batchOf } from "../../peer/wire.js";
import { Inconclusive, Violation } from "../../watch.js";
import { blame, expectClose, expectRefusal, harmless } from "../barriers.js";
import { fixed } from "../check.js";
import { COMPLETIONS, onSession } from "./on-session.js";

/** Neither protobuf nor JSON. */
export const GARBAGE = Uint8Array.of(0xff);
const FRAME_BYTES = 16 * 1024;

/** A completion that the client has asked for, and the peer has yet to answer. */
export async function pendingCompletion(session: ClientSession, play = new ClientPlay(session)) {
  await play.run([{ do: "complete", document: 0, text: ["one\r\n", "two 😀"] }]);
  const request = (await play.slot(0)).latest?.request;
  if (!request?.answer) {
    throw new Inconclusive();
  }
  return { play, request, channel: request.answer.channel };
}

export async function openLongDocument(session: ClientSession, length: number): Promise<ClientDocument> {
  const document = new ClientDocument(session, 0);
  document.buffer.apply([{ start: 0, end: 0, text: "x".repeat(length) }]);
  await document.open();
  return document;
}

const longMessage = onSession(
  {
    id: "long-message",
    summary: "A long message keeps to the least window and batch size, and gets through beside short ones",
    rules: ["LIM-1", "CHN-12"],
    needs: { exchanges: ["document"] },
  },
  async (session) => {
    let over = false;
    const chatter = async () => {
      for (let round = 0; round < 100 && !over; round++) {
        await expectRefusal(session, "CHN-12");
      }
    };
    const opening = blame("CHN-12", "the short exchanges beside it", ["DOC-1"], () =>
      openLongDocument(session, 20_000),
    ).finally(() => {
      over = true;
    });
    // Neither may outlive the session, whichever fails.
    await Promise.allSettled([opening, chatter().catch((error: unknown) => session.watch.fail(error))]);
    await opening;
  },
  { tight: true },
);

/** Where both are at their least, a client that reads only one of them keeps to the other too. */
const eachLimit = fixed<ClientStage>(
  {
    id: "each-limit",
    summary: "The client keeps to a small window where batches may be large, and the other way round",
    rules: ["LIM-1"],
    needs: { exchanges: ["document"] },
  },
  async (stage) => {
    const { maxBatchBytes, windowBytes } = LIMIT_FLOORS;
    for (const limits of [{ maxBatchBytes }, { windowBytes }]) {
      await withClient(stage, { limits }, (session) => openLongDocument(session, 5000));
    }
  },
);

const ownLimits = onSession(
  {
    id: "own-limits",
    summary: "Given too long a document and too many, the client stays within the limits",
    rules: ["LIM-1"],
    needs: { exchanges: ["document"] },
  },
  async (session) => {
    const { peer, stage } = session;
    const { maxMessageBytes, maxChannels } = peer.terms.limits;
    for (const text of ["x".repeat(maxMessageBytes), ...Array<string>(maxChannels + 1).fill("")]) {
      const document = ++numbers.opening;
      // The client may refuse the document, or hold it back.
      await stage.adapter.attempt({ case: "open", value: { document, uri: `file:///${document}`, text } });
    }
    await expectRefusal(session);
    await expectRefusal(session);
    const { length } = peer.accepted("document");
    if (length > maxChannels) {
      throw new Violation("LIM-1", `at most ${maxChannels} channels that have not ended`, `${length}`);
    }
  },
);

const frameSize = onSession(
  {
    id: "frame-size",
    summary: "A long message is split into frames of at most 16 KiB",
    rules: ["CHN-11"],
    needs: { exchanges: ["document"] },
  },
  async (session) => {
    session.peer.hears = (batch) => {
      for (const { body } of batch.frames) {
        if (body.value instanceof Uint8Array && body.value.length > FRAME_BYTES) {
          throw new Violation("CHN-11", `frames of at most ${FRAME_BYTES} bytes`, `${body.value.length}`);
        }
      }
      return batch;
    };
    await openLongDocument(session, 30_000);
  },
);

const messageLimit = onSession(
  {
    id: "message-limit",
    summary: "Too long a message closes the session",
    rules: ["LIM-4"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { channel } = await pendingCompletion(session);
    channel.sendBytes(new Uint8Array(session.peer.terms.limits.maxMessageBytes + 1));
    await expectClose(session, "LIM-4", "a message over max_message_bytes", "RESOURCE_EXHAUSTED");
  },
);

const misplacedFinish = onSession(
  {
    id: "misplaced-finish",
    summary: "A finish from the acceptor closes the session",
    rules: ["SES-23"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { channel } = await pendingCompletion(session);
    session.peer.forge(channel.id, { case: "finish", value: create(FinishSchema) });
    await expectClose(session, "SES-23", "a finish from the acceptor", "PROTOCOL_ERROR");
  },
);

const badMessages = onSession(
  {
    id: "bad-messages",
    summary: "A message that cannot be decoded cancels its channel and nothing else",
    rules: ["CHN-9"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { peer, watch } = session;
    const { play, channel } = await pendingCompletion(session);
    channel.sendBytes(GARBAGE);
    await harmless("CHN-9", "a message that cannot be decoded", async () => {
      await watch.until("CHN-9", `a cancel of channel ${channel.id}`, () => peer.cancels.has(channel.id));
      channel.end(Code.CANCELLED);
      await play.drain();
    });
  },
);

const unknownCodes = onSession(
  {
    id: "unknown-codes",
    summary: "An end with an unknown code, or with none, is no success",
    rules: ["LIM-7"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const play = new ClientPlay(session);
    for (const code of [Code.UNSPECIFIED, 99 as Code]) {
      const { request } = await pendingCompletion(session, play);
      request.finish(code);
      await blame("LIM-7", `an end with the code ${code}`, ["CMP-14"], () =>
        session.watch.until("LIM-7", "the request to settle", () => request.settled),
      );
    }
  },
);

const closedSession = onSession(
  {
    id: "closed-session",
    summary: "When the session is closed in mid-result, the request ends, and not as a success",
    rules: ["SES-20"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { host, peer, watch } = session;
    const { request, channel } = await pendingCompletion(session);
    request.produce(1);
    await peer.acknowledged();
    peer.mayClose = true;
    const status = { code: Code.OK };
    const end = {
      sequence: peer.sent + 1,
      channel: channel.id,
      body: { case: "end", value: status },
    } as const;
    host.end(batchOf({ close: status, frames: [end] }));
    await blame("SES-20", "an end beside the close", ["CMP-14", "SES-10"], () =>
      watch.until("SES-20", "the open request to settle", () => request.settled),
    );
  },
);

export const channelChecks = [
  longMessage,
  eachLimit,
  ownLimits,
  frameSize,
  messageLimit,
  misplacedFinish,
  badMessages,
  unknownCodes,
  closedSession,
];
