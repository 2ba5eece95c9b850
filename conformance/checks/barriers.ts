import type { PeerChannel } from "../peer/channel.js";
import type { PeerSession } from "../peer/session.js";
import { codeName } from "../peer/wire.js";
import { expectEqual, Violation, type Watch } from "../watch.js";

/** A live session with the subject, whichever its role. */
export interface Live {
  readonly peer: PeerSession;
  readonly watch: Watch;
}

export const UNKNOWN_KIND = "org.example.unknown";

/** A message of any exchange with one field, which no version of the schema has. */
export function unknownBody(json: boolean): Uint8Array {
  return json ? Buffer.from('{"unknown":{}}') : Uint8Array.of(0xc0, 0x3e, 1);
}

/** Waits for the subject to end a channel, and holds it to one code. `what` names the channel. */
export async function expectEnd(
  { watch }: Live,
  rule: string,
  what: string,
  channel: PeerChannel,
  code: string,
): Promise<void> {
  expectEqual(
    rule,
    `the end of ${what}`,
    await watch.until(rule, `an end to ${what}`, () => channel.code),
    code,
  );
}

/** Also a barrier that every implementation has to answer, whatever exchanges it has. */
export async function expectRefusal({ peer, watch }: Live, rule = "CHN-3"): Promise<PeerChannel> {
  const channel = peer.open(UNKNOWN_KIND);
  const code = await watch.until(rule, "an end to a channel of an unknown kind", () => channel.code);
  expectEqual("CHN-3", "the end of a channel of an unknown kind", code, "UNIMPLEMENTED");
  return channel;
}

/** Runs a step that differs from a sound one in `what` alone. Where it breaks one of `symptoms`, `rule` is the cause. */
export async function blame<T>(
  rule: string,
  what: string,
  symptoms: readonly string[],
  step: () => Promise<T>,
): Promise<T> {
  try {
    return await step();
  } catch (error) {
    const caused = error instanceof Violation && symptoms.includes(error.rule);
    throw caused ? new Violation(rule, `${error.expected}, despite ${what}`, error.seen) : error;
  }
}

/** Runs a step that `rule` makes harmless. A close, or a second end to a channel, then breaks that rule. */
export function harmless<T>(rule: string, what: string, step: () => Promise<T>): Promise<T> {
  return blame(rule, what, ["SES-16", "CHN-6"], step);
}

/**
 * Expects the subject to close the session over what the peer has just queued. A channel is opened behind that,
 * and frames take effect in order, so an end to it shows that the subject has carried on.
 */
export async function expectClose(live: Live, rule: string, what: string, code: string): Promise<void> {
  const { peer, watch } = live;
  peer.mayClose = true;
  const behind = peer.open(UNKNOWN_KIND);
  await watch.until(rule, `close after ${what}`, () => peer.closed ?? behind.code);
  if (!peer.closed) {
    throw new Violation(rule, `close after ${what}`, "a later channel was served");
  }
  // A server need not give its reason on every request (SES-21), but then the session is gone.
  if (codeName(peer.closed) !== "SESSION_LOST" || behind.id % 2 === 0) {
    expectEqual(rule, `the code after ${what}`, codeName(peer.closed), code);
  }
}
