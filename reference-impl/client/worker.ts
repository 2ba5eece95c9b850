import { create } from "@bufbuild/protobuf";
import { BatchSchema } from "../../gen/towline/v1/batch_pb.js";
import { OpenRequestSchema, OpenResponseSchema } from "../../gen/towline/v1/session_pb.js";
import { PortCarrier } from "../carriers/port/client.js";
import { listen, type Port, receiveBytes } from "../carriers/port/port.js";
import { decode, encode } from "../session/codec.js";
import { messageOf, TowlineError } from "../session/errors.js";
import { PROTOCOL_VERSION, settleLimits, statedTimers } from "../session/terms.js";
import { Client, type ClientOptions } from "./client.js";
import type { Dialer, OpenedSession } from "./dialer.js";

/** A `Worker` of a browser or of Node, whose code calls `serveWorker`. One end of a `MessageChannel` does too. */
export type AgentWorker = Port & { terminate?(): unknown; close?(): void };

/** Gives each session a worker of its own, so that a new session after a crash is a restart. */
class WorkerDialer implements Dialer {
  readonly #start: () => AgentWorker;
  #worker: AgentWorker | undefined;

  constructor(start: () => AgentWorker) {
    this.#start = start;
  }

  open(kinds: readonly string[], signal: AbortSignal): Promise<OpenedSession> {
    this.close();
    const worker = this.#start();
    this.#worker = worker;
    const carrier = new PortCarrier(worker);
    return new Promise((resolve, reject) => {
      let opened = false;
      const died = (why: string): void => {
        const death = new TowlineError("internal", `the agent's worker ${why}`);
        reject(death);
        carrier.died(death);
      };
      const abort = (): void => reject(signal.reason);
      signal.addEventListener("abort", abort, { once: true });
      listen(worker, "error", (event) =>
        died(`crashed: ${messageOf(Object(event).message ?? "it could not be loaded")}`),
      );
      listen(worker, "exit", (status) => died(`exited with status ${status}`));
      listen(worker, "close", () => died("closed its port"));
      receiveBytes(worker, (bytes) => {
        if (opened) return carrier.receive(decode(BatchSchema, bytes));
        opened = true;
        signal.removeEventListener("abort", abort);
        const { limits, timers } = decode(OpenResponseSchema, bytes);
        const terms = { limits: settleLimits(limits), timers: statedTimers(timers) };
        resolve({
          terms,
          carriers: [carrier],
          roundTripMs: 0,
          sayGoodbye: (batch) => carrier.deliver(batch),
        });
      });
      worker.postMessage(
        encode(
          OpenRequestSchema,
          create(OpenRequestSchema, { versions: [PROTOCOL_VERSION], kinds: [...kinds] }),
        ),
      );
    });
  }

  dropIdleConnections(): void {}

  close(): void {
    if (this.#worker?.terminate) this.#worker.terminate();
    else this.#worker?.close?.();
  }
}

/** Connects to an agent in a worker. `start` makes the worker, and is called again whenever that has died. */
export function connectWorker(start: () => AgentWorker, options: ClientOptions = {}): Promise<Client> {
  return Client.start(new WorkerDialer(start), options);
}
