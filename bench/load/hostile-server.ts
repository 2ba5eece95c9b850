import type { Http2ServerRequest } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { AppendRequestSchema, Carrier, OpenResponseSchema } from "../../gen/towline/v1/session_pb.js";
import { type NodeRequest, type NodeResponse, startReply } from "../../reference-impl/carriers/http/reply.js";
import { readRequest } from "../../reference-impl/carriers/http/request.js";
import { Waiter } from "../../reference-impl/exchanges/waiter.js";
import { listen } from "../../reference-impl/server/listener.js";
import { fromStatus } from "../../reference-impl/session/errors.js";
import { DEFAULT_TIMERS } from "../../reference-impl/session/terms.js";
import { ABUSES_OF_A_CLIENT } from "./abuses.js";
import { Measured } from "./memory.js";
import { bytesOf, MIB, RawEnd } from "./raw-end.js";
import { HEAP_MIB, judge, type Run, SETTLE_MS } from "./run.js";

const HUGE = 2 ** 31;
/** It states limits that are no limits, and timers that keep the client from leaving. */
const OPENED = bytesOf(OpenResponseSchema, {
  version: 1,
  key: { id: "hostile", secret: new Uint8Array(16) },
  carriers: [Carrier.DUPLEX],
  limits: {
    maxBatchBytes: HUGE,
    windowBytes: HUGE,
    maxMessageBytes: HUGE,
    maxHeldBytes: HUGE,
    maxChannels: HUGE,
  },
  timers: { ...DEFAULT_TIMERS, resendMs: 600_000, pingTimeoutMs: 600_000 },
});

/** A server that grants one session, and hands over its stream. */
class Lure {
  end: RawEnd | undefined;
  /** The code with which the client closed the session. */
  refusal: string | undefined;
  /** Whether the client has opened all three of its channels. */
  engaged = false;
  readonly changed = new Waiter();

  readonly handle = (request: NodeRequest, response: NodeResponse): void => {
    if (request.url?.endsWith("Append")) {
      void readRequest(request, AppendRequestSchema, MIB).then(({ batch }) => {
        this.refusal ??= batch?.close && fromStatus(batch.close)?.code;
        this.changed.wake();
        startReply(response, 503, {}).end();
      });
    } else if (this.end) {
      startReply(response, 503, {}).end();
    } else if (request.url?.endsWith("Open")) {
      startReply(response, 200, { "content-type": "application/proto" }).end(OPENED);
    } else {
      startReply(response, 200, { "content-type": "application/connect+proto" });
      const end = new RawEnd("server", (request as Http2ServerRequest).stream);
      this.end = end;
      request.resume();
      end.onBatch = ({ ping, frames }) => {
        if (ping > 0) void end.send({ pong: ping });
        this.engaged ||= frames.some(({ channel }) => channel === 5);
        this.changed.wake();
      };
    }
  };
}

/** Plays each abuse, with up to `size` MiB, against a client under a heap cap, which also uses an honest server. */
export const hostileServer: Run = async (fleet, tally, { size }) => {
  const honest = await fleet.node();
  const abuses: Record<string, unknown> = {};
  for (const [name, { expected, play }] of Object.entries(ABUSES_OF_A_CLIENT)) {
    const lure = new Lure();
    const listener = await listen(lure.handle, {});
    const options = { heapMib: HEAP_MIB, hostile: listener.url, honest: honest.url };
    const victim = new Measured("./victim.js", options);
    fleet.site.defer(() => victim.stop());
    await victim.next();
    while (!lure.end || !lure.engaged) await lure.changed.wait();
    await play(lure.end, size);
    await sleep(SETTLE_MS);
    while (expected === "refused" && !lure.refusal) await lure.changed.wait();
    abuses[name] = judge(tally, name, expected, lure.refusal, await victim.memory());
    await Promise.all([victim.stop(), listener.close()]);
  }
  return { abuses };
};
