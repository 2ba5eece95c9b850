import {
  type Diff,
  DiffKind,
  DiffsRequestSchema,
  DiffsResponseSchema,
} from "../../../gen/towline/v1/diffs_pb.js";
import { Code } from "../../../gen/towline/v1/status_pb.js";
import { Application, messagesOf } from "../../oracle/client-application.js";
import { type ClientSession, numbers } from "../../oracle/client-session.js";
import type { PeerChannel } from "../../peer/channel.js";
import type { Host } from "../../peer/host.js";
import { expectEqual, quote, Violation } from "../../watch.js";
import { expectRefusal } from "../barriers.js";
import { onSession } from "./on-session.js";

const WORKSPACE = "project";

interface Waiting {
  readonly diff: Diff;
  readonly channel: PeerChannel;
}

/** The peer's log. It takes one diff at a time, since a client may wait for each answer before it sends more. */
class Log {
  host: Host;
  readonly #session: ClientSession;
  readonly #answered = new Set<Uint8Array | undefined>();

  constructor(session: ClientSession) {
    this.#session = session;
    this.host = session.host;
  }

  /** The oldest diff without an answer, which has to be that of `path`. */
  async next(rule: string, path: string): Promise<Waiting & { answer(version: number): void }> {
    const { diff, channel, bytes } = await this.#session.watch.until(rule, `the diff of ${path}`, () =>
      this.#oldest(),
    );
    expectEqual(rule, "the path of the next diff", diff.path, path);
    const answer = (version: number) => {
      this.#answered.add(bytes);
      channel.send(DiffsResponseSchema, { id: diff.id, version });
    };
    return { diff, channel, answer };
  }

  #oldest(): (Waiting & { readonly bytes: Uint8Array | undefined }) | undefined {
    for (const channel of this.host.session?.accepted("diffs").filter(({ status }) => !status) ?? []) {
      const bodies = messagesOf(channel, DiffsRequestSchema).map(({ body }) => body);
      const [first] = bodies;
      if (first) {
        expectEqual(
          "DIF-1",
          "the workspace in the first message",
          first.case === "workspace" ? first.value : undefined,
          WORKSPACE,
        );
      }
      for (const [index, body] of bodies.entries()) {
        const bytes = channel.messages[index];
        if (body.case === "diff" && !this.#answered.has(bytes)) {
          return { diff: body.value, channel, bytes };
        }
      }
      if (channel.finished) {
        channel.end(Code.OK);
      }
    }
    return undefined;
  }
}

async function record(session: ClientSession, path: string): Promise<number> {
  const request = ++numbers.request;
  const diff = { kind: DiffKind.CREATE, path, hunks: "@@ -0,0 +1 @@\n+text\n" };
  await session.ask({ case: "record", value: { request, workspace: WORKSPACE, diff } });
  return request;
}

const diffs = onSession(
  {
    id: "diffs",
    summary: "Diffs leave in order with ids of their own, and count as recorded only once answered",
    rules: ["DIF-1", "DIF-2", "DIF-6"],
    needs: { exchanges: ["diffs"] },
    everywhere: true,
  },
  async (session) => {
    const application = new Application(session);
    const log = new Log(session);
    const requests = new Map<string, number>();
    for (const path of ["a", "b", "c"]) {
      requests.set(path, await record(session, path));
    }
    const ids = new Set([""]);
    for (const [path, request] of requests) {
      const { diff, answer } = await log.next("DIF-2", path);
      if (ids.has(diff.id)) {
        throw new Violation("DIF-2", "an id of its own for each diff", quote(diff.id));
      }
      ids.add(diff.id);
      await expectRefusal(session);
      await session.ask({ case: "sync", value: {} });
      if (application.settled(request)) {
        throw new Violation("DIF-6", "a diff to wait for its answer", "it settled without one");
      }
      const version = 10 + ids.size;
      answer(version);
      await application.expectResult("DIF-6", "a diff that was answered", request, String(version));
    }
  },
);

const resentDiffs = onSession(
  {
    id: "resent-diffs",
    summary:
      "Unanswered diffs are sent again, in order and with the same ids, after UNAVAILABLE and a lost session",
    rules: ["DIF-6"],
    needs: { exchanges: ["diffs"] },
  },
  async (session) => {
    const application = new Application(session);
    const log = new Log(session);
    const [a, b] = [await record(session, "a"), await record(session, "b")];
    const resent = async ({ diff }: Waiting) => {
      const again = await log.next("DIF-6", diff.path);
      expectEqual("DIF-6", "the id of a diff that is sent again", again.diff.id, diff.id);
      return again;
    };
    const first = await log.next("DIF-2", "a");
    first.channel.end(Code.UNAVAILABLE);
    (await resent(first)).answer(1);
    await application.expectResult("DIF-6", "a diff that was answered", a, "1");

    const second = await log.next("DIF-6", "b");
    log.host = application.loseSession();
    (await resent(second)).answer(2);
    await application.expectResult("DIF-6", "a diff that was answered on the next session", b, "2");
  },
);

export const diffChecks = [diffs, resentDiffs];
