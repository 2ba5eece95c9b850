import { setTimeout } from "node:timers/promises";
import type { Stage } from "../harness/stage.js";
import { burstTokens } from "../harness/streams.js";
import { type Contender, type Sample, Skipped, type Workload } from "../harness/workload.js";
import type { Tls } from "../peers/peer.js";
import { serveAgent, TOKEN } from "../peers/towline.js";
import { edit, type Script } from "./ui-thread-editor.js";

/** Chromium goes on working for a while after its run, and on few cores that would count against the next. */
const SETTLE_MS = 400;

type Sizes = Omit<Script, "url" | "token">;

export async function server(sizes: Sizes, origins: string[], tls: Tls | undefined) {
  const url = await serveAgent(
    {
      complete: ({ offset }) => burstTokens(offset, sizes.completionTokens),
      task: ({ say }) => say(burstTokens(0, sizes.taskTokens)),
      origins,
    },
    tls,
  );
  return { url: () => url };
}

export async function client() {
  return { run: (script: Script) => edit(script, setImmediate) };
}

async function serve(stage: Stage, origins: string[], tls?: Tls): Promise<Script> {
  const sizes = {
    length: stage.size(1 << 20, 1 << 16),
    keystrokes: stage.size(20, 2),
    completionTokens: 50,
    taskTokens: stage.size(100_000, 2000),
  };
  const agent = await stage.spawn(import.meta.url, server, [sizes, origins, tls]);
  return { ...sizes, url: await agent.url(), token: TOKEN };
}

/** The warm-up is what a user meets first, so it is reported too. */
async function withColdRun(run: () => Promise<Sample>): Promise<() => Promise<Sample>> {
  const cold = (await run()).longest as number;
  return async () => ({ ...(await setTimeout(SETTLE_MS).then(run)), cold });
}

const inNode: Contender = {
  name: "towline in Node",
  peer: "towline",
  async start(stage) {
    const script = await serve(stage, [], stage.settings.tls);
    const editor = await stage.spawn(import.meta.url, client, []);
    return withColdRun(() => editor.run(script));
  },
};

const inChromium: Contender = {
  name: "towline in Chromium",
  peer: "towline",
  async start(stage) {
    const { findChromium, NO_CHROMIUM, openPage } = await import("../harness/browser.js");
    if (!findChromium()) throw new Skipped(NO_CHROMIUM);
    if (stage.settings.tls) throw new Skipped("Chromium does not trust the run's throwaway root");
    const { page, origin, close } = await openPage({
      "/editor.js": new URL("./ui-thread-editor.js", import.meta.url),
    });
    stage.defer(close);
    const job = { module: "/editor.js", script: await serve(stage, [origin]) };
    return withColdRun(() =>
      page.evaluate(async ({ module, script }) => (await import(module)).edit(script), job),
    );
  },
};

export const uiThread: Workload = {
  name: "ui-thread",
  title:
    "The longest hold on the editor's thread while it opens a 1 MiB document, types with completions, and reads a burst",
  metrics: {
    longest: { label: "longest task", unit: "ms" },
    opening: { label: "opening", unit: "ms" },
    typing: { label: "typing", unit: "ms" },
    streaming: { label: "streaming", unit: "ms" },
    cold: { label: "longest in the warm-up", unit: "ms" },
  },
  rounds: 9,
  warmUps: 0,
  targets: [inNode, inChromium].map(({ name }) => ({
    subject: name,
    metric: "longest",
    bound: ["at most", 8],
  })),
  contenders: [inNode, inChromium],
};
