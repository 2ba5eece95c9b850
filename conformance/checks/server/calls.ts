import { setTimeout as delay } from "node:timers/promises";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { Code as CallCode, ConnectError } from "@connectrpc/connect";
import type { Batch, BatchSchema } from "../../../gen/towline/v1/batch_pb.js";
import { Code } from "../../../gen/towline/v1/status_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { type Opened, openSession } from "../../peer/client.js";
import { Connections, type Service } from "../../peer/connections.js";
import type { Wishes } from "../../peer/terms.js";
import { batchOf, codeName } from "../../peer/wire.js";
import { HarnessError, Inconclusive, messageOf, quote, Violation } from "../../watch.js";
import { UNKNOWN_KIND } from "../barriers.js";
import { type Check, fixed } from "../check.js";

export type BatchInit = MessageInitShape<typeof BatchSchema>;

/** A batch with the session's frame of this number, which opens a channel that the server has to refuse. */
export function opening(sequence: number): Batch {
  const body = { case: "open", value: { kind: UNKNOWN_KIND } } as const;
  return batchOf({ frames: [{ sequence, channel: 2 * sequence - 1, body }] });
}

/** The name of the code with which a call fails. */
export function failureOf(call: Promise<unknown>): Promise<string> {
  return call.then(() => "no error", codeOf);
}

function codeOf(error: unknown): string {
  return CallCode[ConnectError.from(error).code];
}

/** A session that is driven call by call, with no peer to repair anything. */
export class Calls {
  readonly connections: Connections;
  readonly service: Service;
  readonly call: { readonly timeoutMs: number };

  constructor(
    readonly stage: ServerStage,
    readonly opened: Opened,
  ) {
    this.connections = new Connections(stage.endpoint, opened.terms.json);
    this.service = this.connections.unary;
    this.call = { timeoutMs: stage.patienceMs };
  }

  /** Gives the reply's `ack`, the code of its `close`, or the code with which the call failed. */
  async append(
    batch: BatchInit,
    { attachment = 1, key = this.opened.key, service = this.service } = {},
  ): Promise<number | string> {
    const reply = await service
      .append({ key, attachment, batch }, this.call)
      .then((response) => response.batch ?? "no batch", codeOf);
    if (typeof reply === "string") {
      return reply;
    }
    if (reply.frames.length > 0 || reply.pong > 0) {
      const seen = `${reply.frames.length} frames and pong ${reply.pong}`;
      throw new Violation("APP-2", "no frame or pong in the reply to Append", seen);
    }
    return reply.close ? codeName(reply.close) : reply.ack;
  }

  async poll(attachment: number, batch: BatchInit, service = this.service): Promise<Batch> {
    return (await service.poll({ key: this.opened.key, attachment, batch }, this.call)).batch ?? batchOf({});
  }

  /** A `Poll` with a ping. A busy server may let the hold run out first, and then the next `Poll` takes the answer. */
  async ping(attachment: number, batch: BatchInit, service = this.service): Promise<Batch> {
    const first = await this.poll(attachment, batch, service);
    return first.pong > 0 || first.frames.length > 0 ? first : this.poll(attachment, batch, service);
  }

  /** Repeats a call until it gives a value. If it never does, the server has broken `rule`. */
  async until<T>(rule: string, expected: string, attempt: () => Promise<T | undefined | false>): Promise<T> {
    const deadline = performance.now() + this.stage.patienceMs;
    for (let pauseMs = 0; performance.now() < deadline; pauseMs = Math.min(100, 2 * pauseMs + 1)) {
      await delay(pauseMs);
      const value = await attempt();
      if (value !== undefined && value !== false) {
        return value;
      }
    }
    throw new Violation(rule, expected, `nothing of the kind in ${this.stage.patienceMs / 1000} s`);
  }

  /** Starts a `Poll` that carries frame `sequence`, and waits until the server has that frame, and so the `Poll`. */
  async hold(
    attachment: number,
    sequence: number,
    service = this.service,
  ): Promise<{ reply: Promise<Batch> }> {
    const reply = this.poll(attachment, opening(sequence), service);
    reply.catch(() => {});
    await this.until(
      "CAR-7",
      "an ack of the frame in a Poll",
      async () => (await this.append({})) === sequence,
    );
    return { reply };
  }
}

/** Opens a session, runs `use`, and closes it. A call that fails, where `use` does not expect it to, breaks `rule`. */
export async function withCalls<T>(
  stage: ServerStage,
  wishes: Wishes,
  rule: string,
  use: (calls: Calls) => Promise<T>,
): Promise<T> {
  const calls = new Calls(stage, await openSession(stage.endpoint, wishes, stage.patienceMs));
  // Streams and plain POSTs have no time-out of their own.
  const hang = setTimeout(
    () => calls.connections.close(),
    3 * stage.patienceMs + (wishes.timers?.resumeWindowMs ?? 0),
  );
  stage.tally.sessions++;
  try {
    return await use(calls);
  } catch (error) {
    const judged = [Violation, HarnessError, Inconclusive].some((kind) => error instanceof kind);
    throw judged
      ? error
      : (stage.adapter?.failure ?? new Violation(rule, "a reply", quote(messageOf(error))));
  } finally {
    const request = { key: calls.opened.key, attachment: 1, batch: { close: { code: Code.OK } } };
    await failureOf(calls.service.append(request, calls.call));
    clearTimeout(hang);
    calls.connections.close();
  }
}

/** Makes a check on one such session. A call that fails breaks the check's first rule. */
export function onCalls(
  about: Omit<Check<ServerStage>, "run">,
  wishes: Wishes,
  use: (calls: Calls) => Promise<void>,
): Check<ServerStage> {
  return fixed(about, (stage) => withCalls(stage, wishes, about.rules[0] ?? "", use));
}
