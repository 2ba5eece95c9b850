import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Diff } from "towline/client";
import { type LogKey, openSqliteDiffLog } from "towline/server";
import { BOTH_ENDS, growth, peakMemory } from "../harness/growth.js";
import { now } from "../harness/streams.js";
import { expectSame, sampleText } from "../harness/tokens.js";
import type { Tls } from "../peers/peer.js";
import { connectClient, serveAgent } from "../peers/towline.js";

const LINES = sampleText(1024).split("\n");
const ADDED = LINES.map((line) => `+${line}\n`).join("");

function diffAt(index: number): Diff {
  return {
    kind: "modify",
    path: `src/${index % 100}.ts`,
    hunks: `@@ -1 +1,${LINES.length} @@\n-${index}\n${ADDED}`,
  };
}

export async function server(folder: string, tls: Tls | undefined) {
  const diffs = await openSqliteDiffLog(folder);
  const url = await serveAgent({ diffs }, tls);
  return {
    url: () => url,
    async readBack(count: number) {
      const start = now();
      let read = 0;
      for await (const { hunks } of diffs.read((await diffs.keys())[0] as LogKey)) {
        expectSame(`diff ${read}`, hunks, diffAt(read++).hunks);
      }
      expectSame("the number of diffs", read, count);
      return { reading: now() - start, serverMemory: peakMemory() };
    },
  };
}

export async function client(url: string) {
  const editor = await connectClient(url);
  const record = async (_: unknown, index: number): Promise<void> =>
    expectSame("the version", await editor.recordDiff("workspace", diffAt(index)), index + 1);
  return {
    async run(length: number) {
      const start = now();
      await Promise.all(Array.from({ length }, record));
      return { time: now() - start, memory: peakMemory() };
    },
  };
}

export const diffLog = growth(
  {
    name: "diff-log",
    title: "1,000 diffs of 1 KiB, sent together and recorded in SQLite, and then read back",
    metrics: { ...BOTH_ENDS, reading: { label: "reading back", unit: "ms" } },
    rounds: 3,
  },
  {
    async towline(stage, scale) {
      const count = scale * stage.size(1000, 10);
      const folder = await mkdtemp(join(stage.settings.scratch, "diffs-"));
      const agent = await stage.spawn(import.meta.url, server, [folder, stage.settings.tls]);
      const editor = await stage.spawn(import.meta.url, client, [await agent.url()]);
      return { ...(await editor.run(count)), ...(await agent.readBack(count)) };
    },
  },
);
