import { type MessagePort, parentPort, Worker, workerData } from "node:worker_threads";
import { connectWorker } from "towline/client";
import { serveWorker } from "towline/worker";
import { burstTokens, readBursts } from "../harness/streams.js";
import type { Workload } from "../harness/workload.js";
import type { Session } from "../peers/peer.js";
import { agentOf, completions, tasks } from "../peers/towline.js";

const NAMES = ["towline-port", "towline-task", "postMessage"] as const;

interface Job {
  readonly name: (typeof NAMES)[number];
  readonly count: number;
}

/** Runs in the worker thread. */
function produce(port: MessagePort, { name, count }: Job): void {
  if (name !== "postMessage") {
    serveWorker(port, agentOf({ respond: (request) => burstTokens(request, count) }));
    return;
  }
  port.on("message", async (request: number) => {
    for await (const token of burstTokens(request, count)) port.postMessage(token);
    port.postMessage(null);
  });
}

function messages(worker: Worker): Session["request"] {
  return (request, onToken) =>
    new Promise((resolve, reject) => {
      worker.removeAllListeners("message").on("message", (token: string | null) => {
        try {
          if (token === null) resolve();
          else onToken(token);
        } catch (error) {
          reject(error);
        }
      });
      worker.postMessage(request);
    });
}

export async function editor(job: Job) {
  const start = () => new Worker(new URL(import.meta.url), { workerData: job });
  const requester = job.name === "towline-task" ? tasks : completions;
  const request = job.name === "postMessage" ? messages(start()) : requester(await connectWorker(start));
  return { run: async (leastMs: number) => ({ rate: await readBursts(request, job.count, leastMs) }) };
}

export const workerBurst: Workload = {
  name: "worker-burst",
  title: "The burst, from an agent in a worker thread",
  metrics: { rate: { label: "rate", unit: "k tokens/s", moreIsBetter: true } },
  rounds: 5,
  targets: [
    { subject: "towline-port", metric: "rate", versus: ["times", "postMessage"], bound: ["at least", 10] },
  ],
  contenders: NAMES.map((name) => ({
    name,
    async start(stage) {
      const main = await stage.spawn(import.meta.url, editor, [{ name, count: stage.size(100_000, 2000) }]);
      return () => main.run(stage.size(300, 0));
    },
  })),
};

if (parentPort) produce(parentPort, workerData);
