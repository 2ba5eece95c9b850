import type { Frame } from "../../gen/towline/v1/batch_pb.js";
import { weigh } from "./batch.js";
import { TowlineError } from "./errors.js";
import type { Terms } from "./terms.js";

const PROMPT_ACK_BYTES = 8 * 1024;
/** On `sse` each acknowledgement is a request, so in a flood they keep this far apart, unless this much has come. */
const ACK_GAP_MS = 4;
const URGENT_ACK_BYTES = 56 * 1024;
/** An empty frame takes ten times its weight in memory. The sender repeats those that are dropped (SES-7). */
const MAX_EARLY_FRAMES = 4096;

/** Puts frames back in order, drops repeats, and says when to acknowledge (SES-5 to SES-10). */
export class ReceiveBuffer {
  /** Every frame up to this sequence number has taken effect. */
  received = 0;
  /** When an acknowledgement has to leave. `Infinity` if none is owed, `-Infinity` if one is due. */
  ackAt = Infinity;
  readonly #terms: Terms;
  readonly #deliver: (frame: Frame) => void;
  /** Frames beyond a gap, by sequence number. Made on first use, as most sessions never see a gap. */
  #early: Map<number, Frame> | undefined;
  #earlyBytes = 0;
  #unackedBytes = 0;
  #quietUntil = -Infinity;

  constructor(terms: Terms, deliver: (frame: Frame) => void) {
    this.#terms = terms;
    this.#deliver = deliver;
  }

  get earlyBytes(): number {
    return this.#earlyBytes;
  }

  handle(frame: Frame, now: number): void {
    if (frame.sequence === 0 || frame.channel === 0) {
      throw new TowlineError("protocol_error", "a frame has sequence number 0 or channel 0");
    }
    if (frame.sequence <= this.received) {
      this.ackAt = -Infinity;
    } else if (frame.sequence > this.received + 1) {
      this.#hold(frame);
    } else {
      for (let next: Frame | undefined = frame; next; next = this.#takeEarly()) {
        this.received++;
        this.#unackedBytes += weigh(next.body);
        this.#deliver(next);
      }
      this.ackAt = Math.min(this.ackAt, this.#ackDue(now));
    }
  }

  /** The current `ack`, which the caller has to send. */
  takeAck(): number {
    this.ackAt = Infinity;
    this.#unackedBytes = 0;
    return this.received;
  }

  #ackDue(now: number): number {
    const { limits, timers } = this.#terms;
    if (this.#unackedBytes >= Math.min(URGENT_ACK_BYTES, limits.windowBytes / 4)) return -Infinity;
    if (this.#unackedBytes < PROMPT_ACK_BYTES) return now + timers.ackDelayMs;
    if (now < this.#quietUntil) return Math.min(this.#quietUntil, now + timers.ackDelayMs);
    this.#quietUntil = now + ACK_GAP_MS;
    return -Infinity;
  }

  #hold(frame: Frame): void {
    const weight = weigh(frame.body);
    this.#early ??= new Map();
    if (this.#early.size === MAX_EARLY_FRAMES) return;
    if (this.#early.has(frame.sequence) || this.#earlyBytes + weight > this.#terms.limits.windowBytes) return;
    // A copy, because the frame's bytes are a view that would keep its whole batch alive.
    this.#early.set(frame.sequence, { ...frame, $unknown: undefined, body: detach(frame.body) });
    this.#earlyBytes += weight;
  }

  #takeEarly(): Frame | undefined {
    const frame = this.#early?.get(this.received + 1);
    if (frame) {
      this.#early?.delete(frame.sequence);
      this.#earlyBytes -= weigh(frame.body);
    }
    return frame;
  }
}

function detach(body: Frame["body"]): Frame["body"] {
  if (body.case === "message" || body.case === "fragment")
    return { ...body, value: new Uint8Array(body.value) };
  return body.case ? ({ ...body, value: { ...body.value, $unknown: undefined } } as Frame["body"]) : body;
}
