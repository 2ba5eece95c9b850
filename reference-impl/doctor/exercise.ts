import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { Carrier, CarrierName } from "../carriers/carrier.js";
import { Link } from "../carriers/link.js";
import type { OpenedSession } from "../client/dialer.js";
import { refuseKind } from "../exchanges/stream.js";
import type { TowlineError } from "../session/errors.js";

/** Three seconds of traffic, which is what it takes to meet the faults that strike now and then. */
const TICKS = 50;
const TICK_MS = 60;
/** No server has this kind, and each refuses it by name. So any server answers, with a known amount of text. */
const KIND = "org.towline.doctor.".padEnd(128, "x");
const EXCHANGES_PER_TICK = 2;

/** What a few seconds of steady traffic on one carrier showed. */
export interface Exercise {
  readonly carrier: CarrierName;
  /** The round trips of the pings that were answered. */
  readonly roundTrips: number[];
  /** How many exchanges were finished. */
  exchanges: number;
  /** How many pongs came a second time. */
  repeats: number;
  /** Why attachments failed. */
  readonly errors: Set<TowlineError>;
  /** The ages at which attachments that had worked were broken. */
  readonly lives: number[];
}

/** `carrier`, with its pings and its breaks noted in `seen`. */
function noted(carrier: Carrier, seen: Exercise): Carrier {
  return {
    name: carrier.name,
    attach(number, first, listener) {
      const startedAt = performance.now();
      const pings = new Map<number, number>();
      let answered = false;
      const note = (batch: Batch): Batch => {
        if (batch.ping > 0) pings.set(batch.ping, performance.now());
        return batch;
      };
      const attachment = carrier.attach(number, note(first), {
        ...listener,
        receive(batch) {
          const sentAt = pings.get(batch.pong);
          // The first round trip of an attachment includes connecting.
          if (sentAt !== undefined && answered) seen.roundTrips.push(performance.now() - sentAt);
          if (sentAt === undefined && batch.pong > 0) seen.repeats++;
          pings.delete(batch.pong);
          answered = true;
          listener.receive(batch);
        },
        fail(error) {
          seen.errors.add(error);
          if (answered && error.code === "connection_lost") seen.lives.push(performance.now() - startedAt);
          listener.fail(error);
        },
      });
      return {
        get writable() {
          return attachment.writable;
        },
        send: (batch) => attachment.send(note(batch)),
        close: () => attachment.close(),
      };
    },
  };
}

/** Runs the real client's link on one carrier, and ends the session. */
export function exercise(opened: OpenedSession, carrier: Carrier): Promise<Exercise> {
  const seen: Exercise = {
    carrier: carrier.name,
    roundTrips: [],
    exchanges: 0,
    repeats: 0,
    errors: new Set(),
    lives: [],
  };
  const timers = { ...opened.terms.timers, heartbeatMs: TICK_MS, ackDelayMs: TICK_MS };
  let ticks = 0;
  return new Promise((resolve) => {
    const link = new Link({
      ...opened,
      terms: { ...opened.terms, timers },
      carriers: [noted(carrier, seen)],
      accept: refuseKind,
      dropIdleConnections() {},
      status({ failures }) {
        for (const error of Object.values(failures)) seen.errors.add(error);
      },
      closed(error) {
        clearInterval(ticker);
        if (error.code !== "closed") seen.errors.add(error);
        void opened.sayGoodbye(link.session.closeBatch()).then(() => resolve(seen));
      },
    });
    const ticker = setInterval(() => {
      const { session } = link;
      const overMs = (++ticks - TICKS) * TICK_MS;
      const silent = [...seen.errors].some(({ code }) => code === "no_answer");
      // What is still open gets the time that it takes to call a silence a failure.
      if (overMs > 0 && (session.channelCount === 0 || silent || overMs > 1.5 * timers.pingTimeoutMs))
        link.close();
      for (let i = 0; i < EXCHANGES_PER_TICK && overMs <= 0 && !session.error; i++) {
        if (session.channelCount >= session.terms.limits.maxChannels) return;
        const channel = session.open(KIND);
        channel.observer = () => {
          if (channel.error?.code === "unimplemented") seen.exchanges++;
        };
      }
    }, TICK_MS);
  });
}
