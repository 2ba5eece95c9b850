import { create } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { type Batch, FinishSchema, type Frame, OpeningSchema } from "../../gen/towline/v1/batch_pb.js";
import { StatusSchema } from "../../gen/towline/v1/status_pb.js";
import type { PeerSession } from "../peer/session.js";
import type { Wishes } from "../peer/terms.js";
import { batchOf, OVERHEAD } from "../peer/wire.js";
import { Inconclusive, Violation } from "../watch.js";
import { expectClose, expectEnd, expectRefusal, harmless, type Live, UNKNOWN_KIND } from "./barriers.js";
import { type Check, fixed } from "./check.js";

export { expectRefusal };

/** Runs `use` on a fresh session with the subject, whichever its role. */
export type WithSession<S> = (
  stage: S,
  use: (session: Live) => Promise<void>,
  wishes?: Wishes,
) => Promise<void>;

const BYTES = new Uint8Array(1);
const OPEN = { case: "open", value: create(OpeningSchema, { kind: UNKNOWN_KIND }) } as const;
const NEVER_SENT = 1000;

/** Each is given an id of the peer's own parity that no channel has. */
const VIOLATIONS: Record<string, (peer: PeerSession, id: number) => void> = {
  "an ack of a frame that was never sent": (peer) => {
    peer.says = (batch) => ({ ...batch, ack: NEVER_SENT });
  },
  "a frame with the number 0": (peer, id) => {
    const { frames } = batchOf({ frames: [{ sequence: 0, channel: id, body: OPEN }] });
    peer.says = (batch) => ({ ...batch, frames: [...frames, ...batch.frames] });
  },
  "a frame on channel 0": (peer) => peer.forge(0, { case: "message", value: BYTES }),
  "an open of the wrong parity": (peer, id) => peer.forge(id + 1, OPEN),
  "an open of an id that has been used": (peer, id) => peer.forge(id - 100, OPEN),
  "a message on a channel that was never opened": (peer, id) =>
    peer.forge(id, { case: "message", value: BYTES }),
  "a finish on a channel that was never opened": (peer, id) =>
    peer.forge(id, { case: "finish", value: create(FinishSchema) }),
  "an end on a channel that was never opened": (peer, id) =>
    peer.forge(id + 1, { case: "end", value: create(StatusSchema) }),
};

/** A field that no version of the schema has, with this many bytes in it. */
export function unknownField(bytes: number): NonNullable<Batch["$unknown"]> {
  const data = new BinaryWriter().bytes(new Uint8Array(bytes)).finish();
  return [{ no: 1000, wireType: WireType.LengthDelimited, data }];
}

/** A barrier during which each of the peer's batches is changed, so the change cannot be lost on the way. */
async function despite(live: Live, rule: string, what: string, says: (batch: Batch) => Batch): Promise<void> {
  const usual = live.peer.says;
  live.peer.says = says;
  await harmless(rule, what, () => expectRefusal(live, rule));
  live.peer.says = usual;
}

async function unknownInput(live: Live): Promise<void> {
  const { peer } = live;
  const { id } = await expectRefusal(live);
  const $unknown = unknownField(3);
  peer.forge(id, { case: undefined });
  await despite(live, "VER-3", "unknown fields and frames", (batch) => ({
    ...batch,
    $unknown,
    frames: batch.frames.map((frame) => ({ ...frame, $unknown })),
  }));
  const { credits } = batchOf({ credits: [{ channel: id, limitBytes: 1n }] });
  peer.forge(id, { case: "message", value: BYTES });
  await despite(live, "CHN-8", "frames and signals for an ended channel", (batch) => ({
    ...batch,
    blocked: [id],
    credits,
  }));
  await despite(live, "CAN-7", "cancels of an ended channel and of one of its own", (batch) => ({
    ...batch,
    cancels: [id, id + 1],
  }));
  await despite(live, "SES-15", "an outdated ack", (batch) => ({ ...batch, ack: 1 }));
  await peer.acknowledged();
}

/**
 * Sends a repeat, then a frame with a gap before it. Acks of the repeat show that the early frame has been seen. They
 * count only after the end of a channel that was opened in the same batch, since older acks may still be on their way.
 */
async function sequence(live: Live): Promise<void> {
  const { peer, watch } = live;
  const { id } = await expectRefusal(live);
  const repeat = batchOf({ frames: [{ sequence: peer.sent, channel: id, body: OPEN }] }).frames;
  await despite(live, "SES-6", "a repeated open", (batch) =>
    batch.frames.length > 0 ? { ...batch, frames: [...repeat, ...batch.frames] } : batch,
  );
  await peer.acknowledged();

  const gap = peer.sent + 2;
  const [marker, late, early] = [peer.open(UNKNOWN_KIND), peer.open(UNKNOWN_KIND), peer.open(UNKNOWN_KIND)];
  peer.says = (batch) => {
    const frames = batch.frames.filter(({ sequence }) => sequence !== gap);
    return frames.length < batch.frames.length ? { ...batch, frames: [...repeat, ...frames] } : batch;
  };
  let acks = 0;
  let highest = 0;
  peer.hears = (batch) => {
    acks += marker.code && batch.ack > 0 ? 1 : 0;
    highest = Math.max(highest, batch.ack);
    return batch;
  };
  const tookEffect = () => early.code !== undefined;
  await watch.until("SES-8", "an ack for each repeat", () => acks > 2 || highest >= gap || tookEffect());
  if (tookEffect()) {
    throw new Violation("SES-5", `frame ${gap + 1} to wait for frame ${gap}`, "it took effect first");
  }
  if (highest >= gap) {
    throw new Violation("SES-10", `no ack of frame ${gap}, which was lost`, `ack ${highest}`);
  }
  peer.says = (batch) => batch;
  await harmless("SES-5", "frames that came out of order", async () => {
    await expectEnd(live, "SES-5", "the channel whose open came late", late, "UNIMPLEMENTED");
    await expectEnd(live, "SES-5", "the channel whose open came early", early, "UNIMPLEMENTED");
  });
}

/** The peer compares every repeat with the frame that it first saw (SES-4). */
async function resending(live: Live): Promise<void> {
  const { peer, watch } = live;
  await expectRefusal(live);
  const copies: Frame[] = [];
  const channel = peer.open(UNKNOWN_KIND);
  peer.hears = (batch) => {
    copies.push(...batch.frames.filter((frame) => frame.channel === channel.id));
    return { ...batch, frames: [] };
  };
  await watch.until("SES-11", "an unacknowledged frame, again and again", () => copies.length > 2);
  peer.hears = (batch) => batch;
  await expectEnd(live, "SES-11", "a channel whose end was lost", channel, "UNIMPLEMENTED");
}

/** The peer holds back its ack of many ends, which weigh far more than their bytes, and watches the window (LIM-1). */
async function smallFrames(live: Live): Promise<void> {
  const { peer, watch } = live;
  const count = peer.terms.limits.maxChannels - 1;
  if (count * OVERHEAD <= peer.terms.limits.windowBytes) {
    throw new Inconclusive();
  }
  await expectRefusal(live);
  const first = peer.ack + 1;
  let copies = 0;
  peer.hears = (batch) => {
    copies += batch.frames.filter(({ sequence }) => sequence === first).length;
    return { ...batch, frames: [] };
  };
  const channels = Array.from({ length: count }, () => peer.open(UNKNOWN_KIND));
  await peer.acknowledged();
  copies = 0;
  await watch.until("SES-11", "an unacknowledged frame, again and again", () => copies > 1);
  peer.hears = (batch) => batch;
  await watch.until("CHN-3", "an end to each channel", () => channels.every(({ code }) => code));
}

/** The one signal whose effect shows in every implementation is an `ack` that closes the session. */
async function signalsFirst(live: Live): Promise<void> {
  const { peer } = live;
  const { id } = await expectRefusal(live);
  const { frames } = batchOf({ frames: [{ sequence: peer.sent + 100, channel: id }] });
  peer.says = (batch) => ({ ...batch, ack: NEVER_SENT, frames: [...frames, ...batch.frames] });
  await expectClose(live, "SES-14", "an impossible ack beside an early frame", "PROTOCOL_ERROR");
}

async function largeBatch(live: Live): Promise<void> {
  await expectRefusal(live);
  // Base64 makes an event a third longer than its batch.
  const $unknown = unknownField(Math.floor((2 * live.peer.terms.limits.maxBatchBytes + 2 ** 18) * 0.74));
  await despite(live, "LIM-5", "a batch near the greatest size", (batch) =>
    batch.frames.length > 0 ? { ...batch, $unknown } : batch,
  );
}

/** The checks of rules that bind both roles alike. They need no exchange. */
export function sessionChecks<S>(withSession: WithSession<S>): Check<S>[] {
  const on = (about: Omit<Check<S>, "run">, use: (live: Live) => Promise<void>, wishes?: Wishes) =>
    fixed(about, (stage) => withSession(stage, use, wishes));
  return [
    on(
      {
        id: "unknown-input",
        summary:
          "Unknown kinds, fields and frames, outdated signals, and frames for an ended channel do no harm",
        rules: ["CHN-3", "CHN-5", "CHN-6", "CHN-8", "VER-3", "SES-8", "SES-15", "CAN-7", "LIM-1"],
        everywhere: true,
      },
      unknownInput,
    ),
    on(
      {
        id: "sequence",
        summary:
          "A repeated frame is only acknowledged, and an early one has no effect until the gap is filled",
        rules: ["SES-5", "SES-6", "SES-8", "SES-10"],
      },
      sequence,
    ),
    on(
      {
        id: "resending",
        summary: "A frame is sent again, unchanged, until it is acknowledged",
        rules: ["SES-4", "SES-11"],
      },
      resending,
    ),
    on(
      { id: "small-frames", summary: "Each frame's 32 bytes count against the window", rules: ["LIM-1"] },
      smallFrames,
      { limits: { windowBytes: 4096, maxChannels: 200 } },
    ),
    on(
      {
        id: "signals-first",
        summary: "Signals act on arrival, even if frames are missing",
        rules: ["SES-14"],
      },
      signalsFirst,
    ),
    on(
      { id: "large-batch", summary: "A batch near the greatest size is taken", rules: ["LIM-5"] },
      largeBatch,
    ),
    fixed(
      {
        id: "protocol-errors",
        summary: "A peer that breaks a session rule is told so, and the session is closed",
        rules: ["SES-23"],
      },
      async (stage) => {
        for (const [name, commit] of Object.entries(VIOLATIONS)) {
          await withSession(stage, async (live) => {
            commit(live.peer, (await expectRefusal(live)).id + 100);
            await expectClose(live, "SES-23", name, "PROTOCOL_ERROR");
          });
        }
      },
    ),
  ];
}
