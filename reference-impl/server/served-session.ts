import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { OpenRequest } from "../../gen/towline/v1/session_pb.js";
import type { FoundSession } from "../carriers/http/caller.js";
import type { Hub, SessionPort, Sink } from "../carriers/hub.js";
import { weighFrames } from "../session/batch.js";
import { TowlineError } from "../session/errors.js";
import type { Account } from "./accounts.js";
import type { AgentSession, Overseer, Watch } from "./agent-session.js";
import { type HostedSession, type HostOptions, hostSession } from "./host.js";
import { Rate } from "./rate.js";

/** How many signals each frame that gets through pays for. */
const SIGNALS_PER_FRAME = 4;
/** How many repeated or early frames count as one signal. */
const FRAMES_PER_SIGNAL = 8;

/** A session that this process owns, with what its principal's quotas need to know of it. */
export class ServedSession implements FoundSession, SessionPort, Overseer {
  readonly account: Account;
  readonly secret: Uint8Array;
  watch: Watch | undefined;
  hub!: Hub;
  #agent!: AgentSession;
  #workBytes = 0;
  #signals: Rate | undefined;

  constructor(account: Account, secret: Uint8Array) {
    this.account = account;
    this.secret = secret;
  }

  start(options: HostOptions, request: OpenRequest, closed: (error: TowlineError) => void): HostedSession {
    const hosted = hostSession(options, options, this.account.principal, request, closed, this);
    this.hub = hosted.hub;
    this.#agent = hosted.agent;
    return hosted;
  }

  get port(): SessionPort {
    return this;
  }

  get pollHoldMs(): number {
    return this.hub.session.terms.timers.pollHoldMs;
  }

  get onError(): Overseer["onError"] {
    return this.account.ledger.onError;
  }

  /** About how much memory it holds on its client's account. */
  get footprint(): number {
    return this.hub.session.footprint + 2 * this.#agent.documentUnits + this.#workBytes;
  }

  /** Whether closing it would cut no work short. */
  get idle(): boolean {
    const { sent, acked, channelCount } = this.hub.session;
    return sent === acked && channelCount <= this.#agent.standingCount;
  }

  /** Ends it for passing a quota. */
  expel(reason: string): void {
    const error = new TowlineError("resource_exhausted", reason);
    this.account.ledger.monitor.refused(error, this.account.principal);
    this.hub.close(error);
  }

  async hold<T>(bytes: number, run: () => T | Promise<T>): Promise<T> {
    this.account.startWork(bytes);
    this.#workBytes += bytes;
    try {
      return await run();
    } finally {
      this.#workBytes -= bytes;
      this.account.workBytes -= bytes;
    }
  }

  async runTask(bytes: number, run: () => void | Promise<void>): Promise<void> {
    this.account.startTask();
    try {
      await this.hold(bytes, run);
    } finally {
      this.account.tasks--;
    }
  }

  attach(attachment: number, sink: Sink, batch: Batch | undefined): void {
    const before = this.#progress;
    this.hub.attach(attachment, sink, batch);
    if (batch) this.#charge(batch, before);
  }

  detach(attachment: number, sink: Sink): void {
    this.hub.detach(attachment, sink);
  }

  drain(): void {
    this.hub.drain();
  }

  receive(attachment: number, batch: Batch): void {
    const before = this.#progress;
    this.hub.receive(attachment, batch);
    this.#charge(batch, before);
  }

  append(attachment: number, batch: Batch): Batch {
    const before = this.#progress;
    const reply = this.hub.append(attachment, batch);
    this.#charge(batch, before);
    return this.hub.session.error ? this.hub.session.closeBatch() : reply;
  }

  /** How many frames have got through, in both directions. */
  get #progress(): number {
    const { session } = this.hub;
    return session.received + session.acked;
  }

  /** Traffic that moves frames is never limited by rate, so only the rest of a batch counts (LIM-10). */
  #charge(batch: Batch, progressBefore: number): void {
    const { frames, credits, blocked, cancels } = batch;
    const { ledger } = this.account;
    if (frames.length > 0) ledger.received(weighFrames(batch), frames.length);
    const signals = 1 + credits.length + blocked.length + cancels.length + frames.length / FRAMES_PER_SIGNAL;
    const unpaid = signals - (this.#progress - progressBefore) * SIGNALS_PER_FRAME;
    if (unpaid <= 0 || this.hub.session.error) return;
    const { signalsPerSecond } = ledger.quotas;
    this.#signals ??= new Rate();
    if (!this.#signals.allows(unpaid, signalsPerSecond, performance.now()))
      this.expel(`the client sent more than ${signalsPerSecond} signals a second`);
  }
}
