import type { CarrierName } from "../../networks/network.js";
import { type ClientSession, type ClientSessionOptions, withClient } from "../../oracle/client-session.js";
import type { ClientStage } from "../../oracle/play.js";
import type { Step } from "../../schedules/schedule.js";
import { expectEnd, UNKNOWN_KIND } from "../barriers.js";
import { type Check, fixed } from "../check.js";

export type ClientCheck = Check<ClientStage>;
type About = Omit<ClientCheck, "run">;
type Use = (session: ClientSession) => Promise<unknown>;

export const COMPLETIONS = { exchanges: ["document", "completion"] };

/** Steps that all act on the first document. */
export function steps(...some: readonly (Step["do"] | Omit<Step, "document">)[]): Step[] {
  return some.map((step) => ({ ...(typeof step === "string" ? { do: step } : step), document: 0 }));
}

/** A barrier that shows the client to be still at work. `when` says in spite of what. */
export function expectService(session: ClientSession, rule: string, when: string): Promise<void> {
  const what = `a channel that was opened ${when}`;
  return expectEnd(session, rule, what, session.peer.open(UNKNOWN_KIND), "UNIMPLEMENTED");
}

/** A fixed check on one session. */
export function onSession(about: About, use: Use, options: ClientSessionOptions = {}): ClientCheck {
  return fixed(about, (stage) => withClient(stage, options, use));
}

/** A fixed check on one session for each of the client's carriers. */
export function onEachCarrier(
  about: About,
  use: (session: ClientSession, carrier: CarrierName) => Promise<unknown>,
  options: ClientSessionOptions = {},
): ClientCheck {
  return fixed(about, async (stage) => {
    for (const pin of stage.carriers.filter((name) => about.needs?.carriers?.includes(name) ?? true)) {
      await withClient(stage, { ...options, pin }, (session) => use(session, pin));
    }
  });
}
