import type { Tool } from "towline/client";
import { BOTH_ENDS, growth, peakMemory } from "../harness/growth.js";
import { now } from "../harness/streams.js";
import { expectSame, sampleText } from "../harness/tokens.js";
import type { Tls } from "../peers/peer.js";
import { connectClient, serveAgent } from "../peers/towline.js";

const FILE = sampleText(4096);

const READ: Tool = {
  name: "read",
  description: "Reads a file",
  inputSchema: { type: "object" },
  needsApproval: false,
  run: ({ path }) => `${path}\n${FILE}`,
};

export async function server(tls: Tls | undefined) {
  const url = await serveAgent(
    {
      async task({ prompt, tools }) {
        for (let call = 0; call < Number(prompt); call++) {
          const { text } = await tools.call(READ.name, { path: `${call}.ts` });
          expectSame("the tool's result", text, `${call}.ts\n${FILE}`);
        }
      },
    },
    tls,
  );
  return { url: () => url, peakMemory };
}

export async function client(url: string) {
  const editor = await connectClient(url);
  return {
    async run(calls: number) {
      let runs = 0;
      const run: Tool["run"] = (input, context) => {
        runs++;
        return READ.run(input, context);
      };
      const start = now();
      for await (const _ of editor.task(String(calls), { tools: [{ ...READ, run }] }));
      expectSame("the number of calls", runs, calls);
      return { time: now() - start, memory: peakMemory() };
    },
  };
}

export const toolCalls = growth(
  {
    name: "tool-calls",
    title: "A task of 200 tool calls in turn, each answered with 4 KiB",
    metrics: BOTH_ENDS,
    rounds: 3,
  },
  {
    async towline(stage, scale) {
      const agent = await stage.spawn(import.meta.url, server, [stage.settings.tls]);
      const editor = await stage.spawn(import.meta.url, client, [await agent.url()]);
      return { ...(await editor.run(scale * stage.size(200, 5))), serverMemory: await agent.peakMemory() };
    },
  },
);
