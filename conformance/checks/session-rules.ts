import { create } from "@bufbuild/protobuf";
import { FinishSchema, OpeningSchema } from "../../gen/towline/v1/batch_pb.js";
import { StatusSchema } from "../../gen/towline/v1/status_pb.js";
import type { PeerSession } from "../peer/session.js";
import { batchOf, codeName } from "../peer/wire.js";
import { expectEqual, type Watch } from "../watch.js";
import { type Check, fixed } from "./check.js";

/** Runs `use` on a fresh session with the subject, whichever its role. */
export type WithSession<S> = (
  stage: S,
  use: (session: { readonly peer: PeerSession; readonly watch: Watch }) => Promise<void>,
) => Promise<void>;

const UNKNOWN_KIND = "org.example.unknown";
const BYTES = new Uint8Array(1);

/** Each is given an id of the peer's own parity that no channel has. */
const VIOLATIONS: Record<string, (peer: PeerSession, id: number) => void> = {
  "an ack of a frame that was never sent": (peer) => peer.inject(batchOf({ ack: 1000 })),
  "a frame on channel 0": (peer) => peer.forge(0, { case: "message", value: BYTES }),
  "an open of the wrong parity": (peer, id) => peer.forge(id + 1, opening()),
  "an open of an id that has been used": (peer, id) => {
    peer.forge(id - 100, opening());
  },
  "a message on a channel that was never opened": (peer, id) =>
    peer.forge(id, { case: "message", value: BYTES }),
  "a finish on a channel that was never opened": (peer, id) =>
    peer.forge(id, { case: "finish", value: create(FinishSchema) }),
  "an end on a channel that was never opened": (peer, id) =>
    peer.forge(id + 1, { case: "end", value: create(StatusSchema) }),
};

function opening() {
  return { case: "open", value: create(OpeningSchema, { kind: UNKNOWN_KIND }) } as const;
}

/** Also a barrier that every implementation has to answer, whatever exchanges it has. */
export async function expectRefusal({ peer, watch }: { peer: PeerSession; watch: Watch }, rule = "CHN-3") {
  const channel = peer.open(UNKNOWN_KIND);
  const code = await watch.until(rule, "an end to a channel of an unknown kind", () => channel.code);
  expectEqual("CHN-3", "the end of a channel of an unknown kind", code, "UNIMPLEMENTED");
  return channel;
}

/** The checks of rules that bind both roles alike. */
export function sessionChecks<S>(withSession: WithSession<S>): Check<S>[] {
  return [
    fixed(
      {
        id: "unknown-input",
        summary: "Unknown kinds and frames, and frames for an ended channel, do no harm",
        rules: ["CHN-3", "CHN-8", "VER-3", "SES-8", "SES-15", "CAN-7"],
        everywhere: true,
      },
      (stage) =>
        withSession(stage, async (session) => {
          const { peer } = session;
          const { id } = await expectRefusal(session);
          peer.forge(id, { case: undefined });
          await expectRefusal(session, "VER-3");
          peer.forge(id, { case: "message", value: BYTES });
          peer.inject(
            batchOf({ ack: 1, cancels: [id], blocked: [id], credits: [{ channel: id, limitBytes: 1n }] }),
          );
          await expectRefusal(session, "CHN-8");
          await peer.acknowledged();
        }),
    ),
    fixed(
      {
        id: "protocol-errors",
        summary: "A peer that breaks a session rule is told so, and the session is closed",
        rules: ["SES-23"],
      },
      async (stage) => {
        for (const [name, commit] of Object.entries(VIOLATIONS)) {
          await withSession(stage, async (session) => {
            const { peer, watch } = session;
            const { id } = await expectRefusal(session);
            peer.mayClose = true;
            commit(peer, id + 100);
            const status = await watch.until("SES-23", `close after ${name}`, () => peer.closed);
            // A server need not give its reason on every request (SES-21), but then the session is gone.
            if (codeName(status) !== "SESSION_LOST" || id % 2 === 0) {
              expectEqual("SES-23", `the code after ${name}`, codeName(status), "PROTOCOL_ERROR");
            }
          });
        }
      },
    ),
  ];
}
