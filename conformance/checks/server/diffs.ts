import { randomUUID } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  DiffKind,
  type DiffSchema,
  DiffsRequestSchema,
  DiffsResponseSchema,
} from "../../../gen/towline/v1/diffs_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { adapterOf } from "../../oracle/server-scripts.js";
import { type ServerSession, withServer } from "../../oracle/server-session.js";
import { admitted, withSpare } from "../../oracle/server-spare.js";
import type { PeerChannel } from "../../peer/channel.js";
import { expectEqual, quote } from "../../watch.js";
import { expectEnd } from "../barriers.js";
import { type Check, fixed } from "../check.js";
import { onSession } from "./sessions.js";

type Diff = Omit<MessageInitShape<typeof DiffSchema>, "$typeName">;

/** These checks write to the log, so a server that is given by URL gets none of them. */
const DIFFS = { exchanges: ["diffs"], adapter: true };
const SOUND = { kind: DiffKind.CREATE, path: "src/a.txt", hunks: "@@ -0,0 +1 @@\n+a\n" };

/** Opens a channel and sends diffs, each either an id or the fields in which it differs from a sound one. */
function send(
  { peer }: ServerSession,
  workspace: string | undefined,
  diffs: readonly (string | Diff)[],
): PeerChannel {
  const channel = peer.open("diffs");
  if (workspace !== undefined) {
    channel.send(DiffsRequestSchema, { body: { case: "workspace", value: workspace } });
  }
  for (const diff of diffs) {
    const value = { ...SOUND, id: "odd", ...(typeof diff === "string" ? { id: diff } : diff) };
    channel.send(DiffsRequestSchema, { body: { case: "diff", value } });
  }
  return channel;
}

/** The answers so far, each as its id and version. */
function answers(channel: PeerChannel): string[] {
  return channel.messages
    .map((bytes) => channel.read(DiffsResponseSchema, bytes))
    .map(({ id, version }) => `${id}${version}`);
}

/** Sends the diffs that `expected` names by their first letter, and expects those answers with no `finish`. */
async function expectRecorded(
  session: ServerSession,
  rule: string,
  workspace: string,
  expected: readonly string[],
): Promise<void> {
  const channel = send(
    session,
    workspace,
    expected.map((answer) => answer.slice(0, 1)),
  );
  await session.watch.until(
    rule,
    "an answer to each diff",
    () => channel.messages.length >= expected.length || channel.code,
  );
  expectEqual(rule, "the ids and versions", answers(channel), expected);
}

/** Each bad diff stands between sound ones, and `finish` follows, so a server that takes it ends with `OK`. */
async function expectRefused(session: ServerSession, rule: string, bad: Record<string, Diff>): Promise<void> {
  for (const [name, diff] of Object.entries(bad)) {
    const channel = send(session, randomUUID(), ["a", diff, "b"]);
    channel.finish();
    await expectEnd(session, rule, `a channel with ${name}`, channel, "INVALID_ARGUMENT");
    expectEqual(rule, `the answers around ${name}`, answers(channel), ["a1"]);
  }
}

const log = onSession(
  {
    id: "diff-log",
    summary: "Diffs are recorded in order and once, in a log for each workspace",
    rules: ["DIF-3", "DIF-5", "DIF-10"],
    needs: DIFFS,
  },
  {},
  async (session) => {
    const workspace = randomUUID();
    await expectRecorded(session, "DIF-3", workspace, ["a1", "b2", "c3"]);
    await expectRecorded(session, "DIF-3", randomUUID(), ["c1"]);
    await withServer(session.stage, {}, (later) =>
      expectRecorded(later, "DIF-5", workspace, ["b2", "d4", "d4", "e5"]),
    );
    const channel = send(session, randomUUID(), ["a", "b"]);
    channel.finish();
    await expectEnd(session, "DIF-10", "a finished channel of diffs", channel, "OK");
    expectEqual("DIF-10", "the answers before the end", answers(channel), ["a1", "b2"]);
  },
);

const badDiffs = onSession(
  {
    id: "bad-diffs",
    summary: "A diff that is not valid ends the channel, after the answers before it",
    rules: ["DIF-7"],
    needs: DIFFS,
  },
  {},
  async (session) => {
    const paths = ["", "/a", "a/", "a//b", "./a", "a/../b", "a\0b", "é".repeat(2049)];
    await expectRefused(session, "DIF-7", {
      "a diff without an id": { id: "" },
      "a diff without a kind": { kind: DiffKind.UNSPECIFIED },
      "a rename from outside the workspace": { kind: DiffKind.RENAME, oldPath: "../a" },
      ...Object.fromEntries(paths.map((path) => [`the path ${quote(path)}`, { path }])),
    });
    const channel = send(session, undefined, ["a"]);
    channel.finish();
    await expectEnd(
      session,
      "DIF-7",
      "a channel with a diff before its workspace",
      channel,
      "INVALID_ARGUMENT",
    );
  },
);

const badHunks = onSession(
  {
    id: "bad-hunks",
    summary: "Hunks that could pass for another file's patch are refused",
    rules: ["DIF-8"],
    needs: DIFFS,
  },
  {},
  (session) =>
    expectRefused(session, "DIF-8", {
      "a line that is no part of a hunk": { hunks: `${SOUND.hunks}diff --git a/b b/b\n` },
      "more lines than the hunk's header says": { hunks: `${SOUND.hunks}--- a/b\n+++ b/b\n` },
      "fewer lines than the hunk's header says": { hunks: "@@ -0,0 +1,2 @@\n+a\n" },
    }),
);

const apart = fixed<ServerStage>(
  {
    id: "diff-principals",
    summary: "Two principals' workspaces of one name have logs of their own",
    rules: ["DIF-9"],
    needs: { ...DIFFS, exchanges: ["diffs", "tokens"] },
  },
  async (stage) => {
    const workspace = randomUUID();
    await withServer(stage, {}, (session) => expectRecorded(session, "DIF-3", workspace, ["a1", "b2"]));
    await withServer(await admitted(stage, "stranger"), {}, (session) =>
      expectRecorded(session, "DIF-9", workspace, ["b1", "c2"]),
    );
  },
);

const durable = fixed<ServerStage>(
  {
    id: "diff-durability",
    summary: "An answered diff and its id outlive the server",
    rules: ["DIF-4"],
    needs: { ...DIFFS, exchanges: ["diffs", "spare"] },
  },
  async (stage) => {
    const workspace = randomUUID();
    await withSpare(stage, (spare) =>
      withServer(spare, {}, async (session) => {
        await expectRecorded(session, "DIF-3", workspace, ["a1", "b2"]);
        // The crash comes while the session is open, so a server that saves at a close has no chance to.
        session.peer.mayClose = true;
        await adapterOf(stage).ask({ case: "stopSpare", value: {} });
      }),
    );
    await withSpare(stage, (spare) =>
      withServer(spare, {}, (session) => expectRecorded(session, "DIF-4", workspace, ["b2", "c3"])),
    );
  },
);

export const diffChecks: readonly Check<ServerStage>[] = [log, badDiffs, badHunks, apart, durable];
