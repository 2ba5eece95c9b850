import { create } from "@bufbuild/protobuf";
import { Code, StatusSchema } from "../../../gen/towline/v1/status_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { type ServerSession, type ServerSessionOptions, withServer } from "../../oracle/server-session.js";
import type { PeerChannel } from "../../peer/channel.js";
import { Inconclusive } from "../../watch.js";
import { expectEnd } from "../barriers.js";
import { type Check, fixed } from "../check.js";

/** What a check needs that asks for completions but lets none start, and one that runs their scripts. */
export const COMPLETIONS = { exchanges: ["document", "completion"] };
export const SCRIPTS = { ...COMPLETIONS, adapter: true };

/** Makes a check on one session between the peer and the server. */
export function onSession(
  about: Omit<Check<ServerStage>, "run">,
  options: ServerSessionOptions,
  use: (session: ServerSession) => Promise<unknown>,
): Check<ServerStage> {
  return fixed(about, (stage) => withServer(stage, options, use));
}

/** Sends `close` in place of whatever the peer sends from now on. */
export function closeSession({ peer }: ServerSession): void {
  peer.mayClose = true;
  peer.says = (batch) => ({ ...batch, frames: [], close: create(StatusSchema, { code: Code.OK }) });
  // A frame that is never acknowledged keeps the peer repeating, so a lost close is made good.
  peer.open("");
}

/** As `expectEnd`, for an exchange that a server given by URL may not allow the suite's principal at all. */
export async function expectEndIfAllowed(
  session: ServerSession,
  rule: string,
  what: string,
  channel: PeerChannel,
  code: string,
): Promise<void> {
  const seen = await session.watch.until(rule, `an end to ${what}`, () => channel.code);
  if (seen === "PERMISSION_DENIED" && !session.stage.adapter) {
    throw new Inconclusive();
  }
  await expectEnd(session, rule, what, channel, code);
}
