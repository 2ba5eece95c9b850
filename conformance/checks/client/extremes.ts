// The empty and the long: what a client that was only tried on everyday texts gets wrong.
import { ClientPlay } from "../../oracle/client-play.js";
import { LONG_TEXT, needRoomForLongText } from "../../oracle/text.js";
import { Violation } from "../../watch.js";
import { blame, unknownBody } from "../barriers.js";
import { pendingCompletion } from "./channels.js";
import { COMPLETIONS, onSession, steps } from "./on-session.js";

const emptyResults = onSession(
  {
    id: "empty-results",
    summary: "An anchor with no text is a result, which deletes its range",
    rules: ["ANC-4"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const play = new ClientPlay(session);
    await play.run(steps({ do: "complete", at: 1, remove: 3, text: [""] }, "finish", "accept"));
    await play.drain();
  },
);

const messageForms = onSession(
  {
    id: "message-forms",
    summary: "An empty message, or one with only an unknown field, does no harm to a document or a result",
    rules: ["CHN-10", "VER-3"],
    needs: COMPLETIONS,
  },
  async (session) => {
    const { peer, watch } = session;
    const play = new ClientPlay(session);
    const { json } = peer.terms;
    for (const [rule, what, bytes] of [
      ["CHN-10", "an empty message", Buffer.from(json ? "{}" : "")],
      ["VER-3", "a message with only an unknown field", unknownBody(json)],
    ] as const) {
      const { request, channel } = await pendingCompletion(session, play);
      const { mirror } = (await play.slot(0)).document;
      request.produce(1);
      channel.sendBytes(bytes);
      mirror.channel.sendBytes(bytes);
      await blame(rule, what, ["SES-16", "ANC-4"], async () => {
        await play.run(steps("finish"));
        const { version, channel: document } = mirror;
        mirror.resync();
        const dropped = () => peer.cancels.has(document.id);
        await watch.until(
          rule,
          `a snapshot after ${what}`,
          () => mirror.snapshotVersion > version || dropped(),
        );
        if (dropped()) {
          throw new Violation(rule, `the document to stay open, despite ${what}`, "a cancel of its channel");
        }
      });
    }
  },
);

const longDocument = onSession(
  {
    id: "long-document",
    summary: "The CRC of a long document covers all of it, and is checked",
    rules: ["CMP-1", "ANC-2"],
    needs: COMPLETIONS,
  },
  async (session) => {
    needRoomForLongText(session.peer.terms);
    // It grows by edits, so that no command is too long for an adapter's line reader.
    const growth = Array.from(
      { length: LONG_TEXT.pieces },
      () => ({ do: "edit", text: [LONG_TEXT.piece] }) as const,
    );
    await new ClientPlay(session).run(steps(...growth, "complete", "finish", "complete", "swap", "finish"));
  },
  { limits: { maxMessageBytes: LONG_TEXT.maxMessageBytes } },
);

export const extremeChecks = [emptyResults, messageForms, longDocument];
