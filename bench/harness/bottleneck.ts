import { Transform } from "node:stream";

const PACKET_BYTES = 1460;
/** How much of one connection waits here. The rest waits at its sender. */
const QUEUE_PACKETS = 64;

interface Flow {
  readonly filter: Transform;
  readonly packets: Buffer[];
  /** Takes more from the sender once at most `packets` are left. */
  resume?: { readonly packets: number; readonly call: () => void } | undefined;
}

/** One direction of a slow link. All connections share its rate, taking turns a packet at a time. */
export class Bottleneck {
  /** Those with packets, in the order of their turns. */
  readonly #flows = new Set<Flow>();
  readonly #bytesPerMs: number;
  /** When the link finished its last packet. It is kept apart from the clock, so a late timer costs no capacity. */
  #freeAt = 0;
  #busy = false;

  constructor(bitsPerSecond: number) {
    this.#bytesPerMs = bitsPerSecond / 8000;
  }

  /** The way through for one connection. */
  filter(): Transform {
    const hold = (packets: number, call: () => void): void => {
      if (flow.packets.length <= packets) call();
      else flow.resume = { packets, call };
    };
    const filter = new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        for (let at = 0; at < chunk.length; at += PACKET_BYTES)
          flow.packets.push(chunk.subarray(at, at + PACKET_BYTES));
        this.#enter(flow);
        hold(QUEUE_PACKETS, done);
      },
      flush: (done) => hold(0, done),
    });
    const flow: Flow = { filter, packets: [] };
    return filter;
  }

  #enter(flow: Flow): void {
    this.#flows.add(flow);
    if (this.#busy) return;
    this.#busy = true;
    this.#freeAt = performance.now();
    setTimeout(() => this.#pass());
  }

  #pass(): void {
    const now = performance.now();
    for (const flow of this.#flows) {
      const doneAt = this.#freeAt + (flow.packets[0]?.length ?? 0) / this.#bytesPerMs;
      if (doneAt > now) break;
      this.#freeAt = doneAt;
      const packet = flow.packets.shift();
      this.#flows.delete(flow);
      if (flow.packets.length > 0) this.#flows.add(flow);
      if (packet) flow.filter.push(packet);
      const { resume } = flow;
      if (!resume || flow.packets.length > resume.packets) continue;
      flow.resume = undefined;
      resume.call();
    }
    this.#busy = this.#flows.size > 0;
    if (this.#busy) setTimeout(() => this.#pass());
  }
}
