import { type MessagePort, parentPort, Worker, workerData } from "node:worker_threads";
import { connectWorker } from "towline/client";
import { serveWorker } from "towline/worker";
import { burstTokens, readBursts } from "../harness/streams.js";
import { tokenAt } from "../harness/tokens.js";
import type { Workload } from "../harness/workload.js";
import type { Session } from "../peers/peer.js";
import { agentOf, completions, tasks } from "../peers/towline.js";

/** `plain` takes the tokens from a plain generator, as from a model that runs in the worker. */
const CONTENDERS = {
  "towline-port": { way: "completion" },
  "towline-task": { way: "task" },
  postMessage: { way: "postMessage" },
  "producer alone": { way: "none" },
  "towline-port, plain generator": { way: "completion", plain: true },
  "postMessage, plain generator": { way: "postMessage", plain: true },
} as const;

interface Job {
  readonly way: (typeof CONTENDERS)[keyof typeof CONTENDERS]["way"];
  readonly plain?: boolean;
  readonly count: number;
}

function* plainTokens(request: number, count: number): Generator<string> {
  for (let index = 0; index < count; index++) yield tokenAt(request, index);
}

/** Runs in the worker thread. */
function produce(port: MessagePort, { way, plain, count }: Job): void {
  if (way !== "postMessage") {
    if (plain) serveWorker(port, { complete: ({ offset }) => plainTokens(offset, count) });
    else serveWorker(port, agentOf({ respond: (request) => burstTokens(request, count) }));
    return;
  }
  port.on("message", async (request: number) => {
    if (plain) for (const token of plainTokens(request, count)) port.postMessage(token);
    else for await (const token of burstTokens(request, count)) port.postMessage(token);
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

async function requester(job: Job): Promise<Session["request"]> {
  const start = () => new Worker(new URL(import.meta.url), { workerData: job });
  if (job.way === "postMessage") return messages(start());
  if (job.way !== "none") return (job.way === "task" ? tasks : completions)(await connectWorker(start));
  return async (request, onToken) => {
    for await (const token of burstTokens(request, job.count)) onToken(token);
  };
}

export async function editor(job: Job) {
  const request = await requester(job);
  return { run: async (leastMs: number) => ({ rate: await readBursts(request, job.count, leastMs) }) };
}

export const workerBurst: Workload = {
  name: "worker-burst",
  title: "The burst, from an agent in a worker thread",
  metrics: { rate: { label: "rate", unit: "k tokens/s", moreIsBetter: true } },
  rounds: 5,
  targets: ["", ", plain generator"].map((variant) => ({
    subject: `towline-port${variant}`,
    metric: "rate",
    versus: ["times", `postMessage${variant}`],
    bound: ["at least", 10],
  })),
  contenders: Object.entries(CONTENDERS).map(([name, job]) => ({
    name,
    peer: name.split(",")[0],
    async start(stage) {
      const main = await stage.spawn(import.meta.url, editor, [{ ...job, count: stage.size(100_000, 2000) }]);
      return () => main.run(stage.size(300, 0));
    },
  })),
};

if (parentPort) produce(parentPort, workerData);
