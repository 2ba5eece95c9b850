import { Application } from "../../oracle/client-application.js";
import { Violation } from "../../watch.js";
import { type ClientCheck, onSession } from "./on-session.js";

const [FIRST, SECOND] = ["before-the-loss", "after-the-loss"];

/** `successRule` forbids reporting a success that the server never confirmed. */
export function lostSession(kind: "task" | "pipe", successRule: string): ClientCheck {
  const about = {
    id: `lost-${kind}`,
    summary: `A ${kind} whose session is lost is no success, and is not opened again`,
    rules: ["SES-22", successRule],
    needs: { exchanges: [kind] },
  };
  return onSession(about, async (session) => {
    const { watch } = session;
    const application = new Application(session);
    const { request } = await application.open(kind, FIRST);
    const successor = application.loseSession();
    const reopened = (name: string) =>
      successor.session?.accepted(kind).some(({ messages }) => Buffer.concat(messages).includes(name));

    await watch.until(
      "SES-20",
      `the ${kind} to settle`,
      () => application.settled(request) ?? reopened(FIRST),
    );
    if (!reopened(FIRST)) {
      await application.expectNoResult(successRule, `a ${kind} whose session was lost`, request);
      // A repeat would come ahead of this one, which fails if the client opens no other session.
      const next = await application.request(kind, SECOND);
      await watch.until(
        "SES-22",
        `a new ${kind}, or its failure`,
        () => application.settled(next) ?? reopened(SECOND),
      );
    }
    if (reopened(FIRST)) {
      throw new Violation("SES-22", `the ${kind} not to be repeated`, "it was opened on the next session");
    }
  });
}
