import { create, equals } from "@bufbuild/protobuf";
import { type Batch, type Frame, FrameSchema, OpeningSchema } from "../../gen/towline/v1/batch_pb.js";
import { Code, type Status } from "../../gen/towline/v1/status_pb.js";
import { quote, Violation, type Watch } from "../watch.js";
import { type ChannelOwner, PeerChannel } from "./channel.js";
import { type Break, Faults } from "./faults.js";
import { expectWithinLimits } from "./limits.js";
import type { Mailbox } from "./mailbox.js";
import { SendQueue } from "./send-queue.js";
import { BATCH_WEIGHT, batchOf, codeName, type Role, type Terms, weigh } from "./wire.js";

export interface SessionOptions {
  /** The peer's own role. */
  readonly role: Role;
  readonly terms: Terms;
  readonly watch: Watch;
  readonly fragments: boolean;
  readonly sever: (kind: Break) => void;
}

/** The peer's end of a session, for either role. It checks the subject's frames and signals as they come. */
export class PeerSession implements ChannelOwner {
  readonly terms: Terms;
  readonly fragments: boolean;
  readonly watch: Watch;
  readonly faults: Faults;
  readonly channels = new Map<number, PeerChannel>();
  /** The ids in the cancels that have arrived. */
  readonly cancels = new Set<number>();
  /** The subject's `close`. It is a violation unless `mayClose` is set. */
  closed: Status | undefined;
  mayClose = false;
  /** Whether the peer raises the subject's credit, and hears the credit that the subject grants. */
  grantsCredit = true;
  hearsCredit = true;
  /** How many grants the peer has not heard. */
  unheardCredits = 0;
  /** Every frame of the subject's up to here has taken effect. */
  ack = 0;
  /** Gives what the peer takes of each of the subject's batches. It may throw a `Violation`. */
  hears = (batch: Batch): Batch => batch;
  /** Gives what leaves in place of each of the peer's batches, repeats included. */
  says = (batch: Batch): Batch => batch;

  readonly #queue = new SendQueue();
  readonly #parity: number;
  readonly #timer: NodeJS.Timeout;
  /** Every frame that has arrived, lost ones included, to compare repeats with. */
  readonly #seen = new Map<number, Frame>();
  readonly #early = new Map<number, Frame>();
  readonly #cancelsSeen = new Set<number>();
  readonly #cancelsSent = new Set<number>();
  readonly #creditsDue = new Set<PeerChannel>();
  #mailbox: Mailbox | undefined;
  #nextId: number;
  #lastSubjectId = 0;
  #flushing = false;
  #stalledTicks = 0;

  constructor({ role, terms, watch, fragments, sever }: SessionOptions) {
    this.terms = terms;
    this.watch = watch;
    this.fragments = fragments;
    this.faults = new Faults(sever, (fault) => watch.transcript.note("fault", fault));
    this.#nextId = role === "client" ? 1 : 2;
    this.#parity = this.#nextId % 2;
    this.#timer = setInterval(() => this.#tick(), terms.timers.resendMs);
  }

  /** The highest sequence number that the peer has given. */
  get sent(): number {
    return this.#queue.sent;
  }

  open(kind: string): PeerChannel {
    const channel = new PeerChannel(this, this.#nextId, kind, true);
    this.#nextId += 2;
    this.channels.set(channel.id, channel);
    this.enqueue(channel, { case: "open", value: create(OpeningSchema, { kind }) });
    return channel;
  }

  /** The channels of one kind that the subject has opened, in order. */
  accepted(kind: string): PeerChannel[] {
    return [...this.channels.values()].filter((channel) => !channel.own && channel.kind === kind);
  }

  /** A barrier: the subject's session has everything that the peer has queued. */
  async acknowledged(): Promise<void> {
    const idle = () => !this.#queue.waiting && this.#queue.unacknowledged.length === 0;
    await this.watch.until("CRD-3", "credit for every message", () => this.#queue.blocked.length === 0);
    await this.watch.until("SES-8", "an acknowledgement of every frame", idle);
  }

  /** Sends on `mailbox` from now on, starting with all that is unanswered. */
  attach(mailbox: Mailbox): void {
    this.#mailbox = mailbox;
    this.#repeat();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#mailbox = undefined;
  }

  enqueue(channel: PeerChannel, body: Frame["body"], weight?: number): void {
    this.#queue.push({ channel, body, weight });
    this.flushSoon();
  }

  /** Numbers a frame with no regard for the rules. */
  forge(channel: number, body: Frame["body"]): void {
    this.enqueue(new PeerChannel(this, channel, "", true), body);
  }

  /** Sends a batch as it is, once. */
  inject(batch: Batch): void {
    if (this.#mailbox) {
      const said = this.says(batch);
      this.watch.transcript.batch("sent", said, this.terms.json);
      this.#mailbox.put(said);
    }
  }

  /** Gives the subject fresh credit on a channel. */
  grant(channel: PeerChannel): void {
    channel.receiveLimit = channel.receivedWeight + this.terms.limits.initialCreditBytes;
    this.#creditsDue.add(channel);
    this.flushSoon();
  }

  flushSoon(): void {
    if (!this.#flushing) {
      this.#flushing = true;
      setImmediate(() => this.watch.observe(() => this.#flush()));
    }
  }

  receive(batch: Batch): void {
    this.watch.transcript.batch("received", batch, this.terms.json);
    this.watch.observe(() => {
      if (batch.close) {
        this.#takeClose(batch.close);
      } else if (!(this.#inspect(batch) && this.faults.losesIncoming())) {
        const heard = this.hears(batch);
        this.#takeSignals(heard);
        this.#takeFrames(heard.frames);
      }
    });
  }

  #takeClose(status: Status): void {
    this.closed ??= status;
    if (!this.mayClose) {
      throw new Violation(
        "SES-16",
        "the session to live on",
        `close ${codeName(status)} ${quote(status.message)}`,
      );
    }
  }

  /** Checks what holds of any batch, lost or not, and says whether it has news. */
  #inspect({ frames, cancels, ack }: Batch): boolean {
    const known = this.#seen.size + this.#cancelsSeen.size;
    if (ack > this.sent) {
      throw new Violation("SES-10", `an ack of at most ${this.sent}`, `ack ${ack}`);
    }
    for (const frame of frames) {
      if (frame.sequence === 0 || !equals(FrameSchema, frame, this.#seen.get(frame.sequence) ?? frame)) {
        const seen = `frame ${frame.sequence} as ${frame.body.case} on channel ${frame.channel}`;
        throw new Violation("SES-4", "numbers from 1, each always with the same content", seen);
      }
      this.#seen.set(frame.sequence, frame);
    }
    const unacknowledged: Frame[] = [];
    for (let next = this.#seen.get(this.ack + 1); next; next = this.#seen.get(next.sequence + 1)) {
      unacknowledged.push(next);
    }
    expectWithinLimits(this.terms.limits, frames, unacknowledged);
    for (const id of cancels) {
      this.#cancelsSeen.add(id);
    }
    return this.#seen.size + this.#cancelsSeen.size > known;
  }

  #takeSignals({ ack, credits, blocked, cancels }: Batch): void {
    const advanced = this.#queue.acknowledge(ack);
    if (advanced) {
      this.#stalledTicks = 0;
    }
    for (const credit of credits) {
      const channel = this.channels.get(credit.channel);
      if (!this.hearsCredit) {
        this.unheardCredits++;
      } else if (channel) {
        channel.sendLimit = Math.max(channel.sendLimit, Number(credit.limitBytes));
      }
    }
    for (const channel of blocked.flatMap((id) => this.channels.get(id) ?? [])) {
      channel.blockedSignals++;
      if (this.grantsCredit) {
        this.grant(channel);
      }
    }
    for (const id of cancels) {
      this.cancels.add(id);
    }
    if (this.#queue.waiting && (advanced || credits.length + cancels.length > 0)) {
      this.flushSoon();
    }
  }

  #takeFrames(frames: readonly Frame[]): void {
    for (const frame of frames) {
      this.flushSoon();
      if (frame.sequence > this.ack) {
        this.#early.set(frame.sequence, frame);
      }
    }
    for (let frame = this.#early.get(this.ack + 1); frame; frame = this.#early.get(this.ack + 1)) {
      this.#early.delete(++this.ack);
      this.#takeFrame(frame);
    }
  }

  #takeFrame({ channel: id, body }: Frame): void {
    if (body.case === "open") {
      if (id % 2 === this.#parity || id <= this.#lastSubjectId) {
        throw new Violation("CHN-1", `an id of the right parity above ${this.#lastSubjectId}`, `open ${id}`);
      }
      this.#lastSubjectId = id;
      this.channels.set(id, new PeerChannel(this, id, body.value.kind, false));
    } else if (body.case !== undefined) {
      const channel = this.channels.get(id);
      if (!channel) {
        throw new Violation("CHN-2", "open as a channel's first frame", `${body.case} on channel ${id}`);
      }
      channel.take(body);
      if (body.case === "end") {
        this.#queue.drop(channel);
      }
      const left = channel.receiveLimit - channel.receivedWeight;
      if (this.grantsCredit && left < this.terms.limits.initialCreditBytes / 2) {
        this.grant(channel);
      }
    }
  }

  #flush(): void {
    this.#flushing = false;
    const fresh = this.#queue.number(this.terms.limits.windowBytes);
    // An opener that has cancelled grants no more credit, and an end must not wait for any (CAN-5).
    for (const channel of this.#queue.blocked.filter(({ id, status }) => status && this.cancels.has(id))) {
      this.#queue.drop(channel);
      channel.end(Code.CANCELLED);
    }
    const batches = this.#pack(fresh);
    const cancelsBefore = this.#cancelsSent.size;
    for (const id of this.#cancelling()) {
      this.#cancelsSent.add(id);
    }
    const news = fresh.length > 0 || this.#cancelsSent.size > cancelsBefore;
    for (const batch of news ? batches.flatMap((one) => this.faults.outgoing(one)) : batches) {
      this.inject(batch);
    }
  }

  /** Every batch repeats the cancels, so one that is made before its `open` leaves always overtakes it. */
  #pack(frames: readonly Frame[]): Batch[] {
    const credits = [...this.#creditsDue].map(({ id, receiveLimit }) => ({
      channel: id,
      limitBytes: BigInt(receiveLimit),
    }));
    this.#creditsDue.clear();
    const signals = {
      ack: this.ack,
      credits,
      cancels: this.#cancelling(),
      blocked: this.#queue.blocked.map(({ id }) => id),
    };
    let group: Frame[] = [];
    const groups = [group];
    for (const frame of frames) {
      if (weigh([...group, frame]) > BATCH_WEIGHT) {
        group = [];
        groups.push(group);
      }
      group.push(frame);
    }
    return groups.map((some) => batchOf({ ...signals, frames: some }));
  }

  #cancelling(): number[] {
    return [...this.channels.values()].filter((one) => one.cancelled && !one.status).map(({ id }) => id);
  }

  #repeat(): void {
    for (const batch of this.#pack(this.#queue.unacknowledged)) {
      this.inject(batch);
    }
  }

  #tick(): void {
    const waiting =
      this.#queue.unacknowledged.length + this.#cancelling().length + this.#queue.blocked.length > 0;
    const ticks = waiting ? this.#stalledTicks + 1 : 0;
    this.#stalledTicks = ticks;
    if (waiting && (ticks <= 2 || ticks % 4 === 0) && !this.#mailbox?.busy) {
      this.#repeat();
    }
  }
}
