import { create } from "@bufbuild/protobuf";
import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import {
  AppendRequestSchema,
  AppendResponseSchema,
  Carrier as CarrierId,
  OpenRequestSchema,
  type OpenResponse,
  OpenResponseSchema,
  type SessionKey,
} from "../../gen/towline/v1/session_pb.js";
import type { Carrier } from "../carriers/carrier.js";
import type { DuplexProtocol } from "../carriers/duplex/client.js";
import { cutShort } from "../carriers/http/call.js";
import type { Service } from "../carriers/http/service.js";
import type { HttpSession } from "../carriers/http/uplink.js";
import { pollCarrier } from "../carriers/poll/client.js";
import { sseCarrier } from "../carriers/sse/client.js";
import { encode } from "../session/codec.js";
import { TowlineError } from "../session/errors.js";
import {
  type Limits,
  maxBodyBytes,
  PROTOCOL_VERSION,
  settleLimits,
  statedTimers,
  type Timers,
} from "../session/terms.js";
import type { Dialer, OpenedSession } from "./dialer.js";
import { duplexCarrier } from "./network/transport.js";
import { persist } from "./persist.js";

export type NetworkCarrier = "duplex" | "sse" | "poll";

const CARRIER_IDS = { duplex: CarrierId.DUPLEX, sse: CarrierId.SSE, poll: CarrierId.POLL } as const;
export const NETWORK_CARRIERS = Object.keys(CARRIER_IDS) as readonly NetworkCarrier[];

const OPEN_TRIES = 6;
const OPEN_TIMEOUT_MS = 10_000;
/** Where `Open` takes this long, `duplex` cannot be proven within its head start, so the others will be tried too. */
const FAR_MS = 60;
const GOODBYE_TIMEOUT_MS = 1000;
const MAX_REPLY_BYTES = 256 * 1024;

export interface HttpDialerOptions {
  /** The carriers to use, best first. One alone pins it, and switches fallback off. By default, all three. */
  readonly carriers?: readonly NetworkCarrier[];
  /** What `duplex` speaks. The default is `connect`. Some ingresses stream only `grpc`. */
  readonly duplexProtocol?: DuplexProtocol;
  /** Asks for limits lower than the server's. */
  readonly limits?: Partial<Limits>;
  /** Asks for timers shorter than the server's. */
  readonly timers?: Partial<Timers>;
}

export class HttpDialer implements Dialer {
  readonly #service: Service;
  readonly #options: HttpDialerOptions;

  constructor(service: Service, options: HttpDialerOptions) {
    const { carriers = NETWORK_CARRIERS } = options;
    if (carriers.length === 0 || !carriers.every((name) => NETWORK_CARRIERS.includes(name))) {
      throw new TowlineError(
        "invalid_argument",
        `carriers has to list some of ${NETWORK_CARRIERS.join(", ")}`,
      );
    }
    this.#service = service;
    this.#options = options;
  }

  async open(kinds: readonly string[], signal: AbortSignal): Promise<OpenedSession> {
    const wanted = settleLimits(this.#options.limits);
    const request = {
      versions: [PROTOCOL_VERSION],
      kinds: [...kinds],
      limits: wanted,
      timers: this.#options.timers,
    };
    const body = encode(OpenRequestSchema, create(OpenRequestSchema, request));
    const stopDialling = this.#dialAhead();
    const { key, reply, tookMs } = await persist<{ key: SessionKey; reply: OpenResponse; tookMs: number }>(
      (succeed, fail) => {
        const startedAt = performance.now();
        const read = (message: OpenResponse): void => {
          // The timers come last, so a reply without them is not whole.
          if (!message.key || !message.timers) throw cutShort("Open");
          succeed({ key: message.key, reply: message, tookMs: performance.now() - startedAt });
        };
        const call = { method: "Open", body, reply: OpenResponseSchema, maxBytes: MAX_REPLY_BYTES } as const;
        return this.#service.unary(call, { reply: read, fail });
      },
      {
        what: "Open",
        maxTries: OPEN_TRIES,
        timeoutMs: OPEN_TIMEOUT_MS,
        signal,
        held: () => this.#service.credentials.asking || this.#service.transport.held?.() === true,
        silent: () => this.dropIdleConnections(),
      },
    ).finally(stopDialling);
    if (reply.version !== PROTOCOL_VERSION) {
      throw new TowlineError(
        "failed_precondition",
        `the server chose version ${reply.version} of the protocol`,
      );
    }
    const limits = settleLimits(wanted, reply.limits);
    return {
      terms: { limits, timers: statedTimers(reply.timers) },
      carriers: this.#carriers(reply, { service: this.#service, key, maxBodyBytes: maxBodyBytes(limits) }),
      // Some of that time went on connecting and on the token, so it is only an upper bound.
      roundTripMs: tookMs / 2,
      sayGoodbye: (batch) => this.#sayGoodbye(key, batch),
    };
  }

  dropIdleConnections(): void {
    this.#service.transport.dropIdle();
  }

  close(): void {
    this.#service.transport.close();
  }

  /** Has the carriers' connections made while `Open` is under way. Returns a function that stops any more. */
  #dialAhead(): () => void {
    const { transport } = this.#service;
    const { carriers = NETWORK_CARRIERS } = this.#options;
    if (carriers.includes("duplex")) transport.expect?.("stream", 1);
    // One for each downlink and one for `Append`, less that of `Open`, which will be free again.
    const posts = carriers.filter((name) => name !== "duplex").length;
    const timer = setTimeout(() => transport.expect?.("post", posts), FAR_MS);
    return () => clearTimeout(timer);
  }

  #carriers(reply: OpenResponse, session: HttpSession): Carrier[] {
    const { carriers: wanted = NETWORK_CARRIERS, duplexProtocol = "connect" } = this.#options;
    const make = { duplex: () => duplexCarrier(session, duplexProtocol), sse: sseCarrier, poll: pollCarrier };
    const usable = [...new Set(wanted)]
      .filter((name) => reply.carriers.includes(CARRIER_IDS[name]))
      .filter((name) => name !== "duplex" || this.#service.transport.stream);
    if (usable.length === 0) {
      throw new TowlineError(
        "failed_precondition",
        `the server or this runtime does not offer ${wanted.join(" or ")}`,
      );
    }
    return usable.map((name) => make[name](session));
  }

  async #sayGoodbye(key: SessionKey, batch: Batch): Promise<void> {
    const body = encode(AppendRequestSchema, create(AppendRequestSchema, { key, attachment: 1, batch }));
    const call = { method: "Append", body, reply: AppendResponseSchema, maxBytes: MAX_REPLY_BYTES } as const;
    const once = { what: "Append", maxTries: 2, timeoutMs: GOODBYE_TIMEOUT_MS };
    await persist((reply, fail) => this.#service.unary(call, { reply, fail }), once).catch(() => {});
  }
}
