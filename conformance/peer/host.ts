import { randomBytes, randomUUID } from "node:crypto";
import { unescape as unescapeUrl } from "node:querystring";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { OpenRequest, OpenResponseSchema, SessionKey } from "../../gen/towline/v1/session_pb.js";
import type { CarrierName } from "../networks/network.js";
import { conceal } from "../secrets.js";
import { quote, Violation, type Watch } from "../watch.js";
import type { Break } from "./faults.js";
import { Mailbox } from "./mailbox.js";
import { PeerSession } from "./session.js";
import { settleTerms, type Wishes } from "./terms.js";
import { batchOf, CARRIERS } from "./wire.js";

export interface HostOptions extends Wishes {
  readonly watch: Watch;
  /** The carriers that the client has and that work on the path, best first. */
  readonly usable: readonly CarrierName[];
  /** The carriers that `Open` offers. By default, all. */
  readonly offered?: readonly CarrierName[];
  /** Write event streams in every way that SSE-3 allows. */
  readonly oddEvents?: boolean;
  /** Neither compress a reply nor take a compressed request. */
  readonly plain?: boolean;
  /** Open a channel at once, and send that down each new attachment ahead of its first pong, and never again. */
  readonly greeting?: string;
}

/** One batch from the client, or the lack of one, with how it came. */
export interface Arrival {
  /** `start` is the request that starts a stream. */
  readonly by: "start" | "poll" | "uplink";
  readonly attachment: number;
  readonly batch: Batch | undefined;
}

export interface Attachment {
  readonly number: number;
  readonly carrier: CarrierName;
  readonly mailbox: Mailbox;
}

const KINDS = ["document", "completion", "task", "diffs", "pipe"];

/** The server's side of one session with a client under test: its key, its attachments and the downlink. */
export class Host {
  /** The carriers that have been the downlink. */
  readonly carried = new Set<CarrierName>();
  session: PeerSession | undefined;
  downlink: Attachment | undefined;
  /** How many of the next `Append` calls with frames get a proxy's block page. */
  blockPages = 0;
  /** Whether such a page has the body of a sound reply, so that only its type gives it away. */
  pagesDecode = false;
  /** How many of the next `Append` calls, or `Poll` calls with frames, are refused as `unauthenticated`. */
  tokenRefusals = 0;
  /** The attachment of each `Poll` that is neither answered nor given up. */
  readonly polls: number[] = [];
  /** Hears of each arrival before it takes effect. It may throw a `Violation`. */
  onArrival: (arrival: Arrival) => void = () => {};
  /** Picks the batches that vanish on their way down, with no error. Such a `Poll` is never answered. */
  swallows: (attachment: Attachment, batch: Batch | undefined) => boolean = () => false;
  /** Takes the next `Open`, once this session is lost or draining. */
  successor: Host | undefined;
  ended = false;
  readonly #key = { id: randomUUID(), secret: randomBytes(16) };
  readonly #attachments = new Map<number, Attachment>();
  readonly #barred = new Set<CarrierName>();
  readonly #cutConnections: () => void;
  /** The attachment that each choice came on. */
  readonly #choices = new Map<number, number>();
  #choice = 0;

  constructor(
    readonly options: HostOptions,
    cutConnections: () => void,
    readonly token: string = randomUUID(),
  ) {
    this.#cutConnections = cutConnections;
    conceal(this.#key.secret);
  }

  get #offered(): readonly CarrierName[] {
    return this.options.offered ?? ["duplex", "sse", "poll"];
  }

  /** A repeated `Open` gets the same session, since the client cannot have seen the first reply. */
  open(request: OpenRequest): MessageInitShape<typeof OpenResponseSchema> {
    const { watch, fragments = false, greeting } = this.options;
    if (!request.versions.includes(1)) {
      watch.fail(new Violation("VER-1", "version 1 in Open", quote(request.versions)));
    }
    const terms = settleTerms(this.options, request);
    if (!this.session) {
      this.session = new PeerSession({ role: "server", terms, watch, fragments, sever: this.#sever });
      watch.observe(() => greeting && this.session?.open(greeting));
    }
    const carriers = this.#offered.map((name) => CARRIERS[name]);
    const { limits, timers } = this.session.terms;
    return { version: 1, key: this.#key, carriers, kinds: KINDS, limits, timers };
  }

  /** Lets the client open one more session. */
  succeed(): Host {
    this.successor = new Host(this.options, this.#cutConnections, this.token);
    return this.successor;
  }

  /** Whether a URL holds the token or the secret, in any usual spelling (SEC-7). */
  exposedBy(url: string): boolean {
    const { secret } = this.#key;
    const spellings = (["base64", "base64url", "hex"] as const).map((as) =>
      secret.toString(as).replace(/=+$/, ""),
    );
    return [this.token, ...spellings].some((text) => unescapeUrl(url).includes(text));
  }

  owns(key: SessionKey | undefined): boolean {
    return !this.ended && key?.id === this.#key.id && this.#key.secret.equals(key.secret);
  }

  /** The attachment for a stream or a poll, or nothing if a switch has barred the carrier. */
  attach(number: number, carrier: CarrierName): Attachment | undefined {
    const known = this.#attachments.get(number);
    if (number === 0 || (known && known.carrier !== carrier)) {
      this.options.watch.fail(new Violation("CAR-6", "a new number, from 1", `${number} for ${carrier}`));
    }
    if (!this.#offered.includes(carrier)) {
      this.options.watch.fail(new Violation("CAR-17", `only ${this.#offered.join(", ")}`, carrier));
    }
    if (this.#barred.has(carrier)) {
      return undefined;
    }
    if (known && carrier === "poll" && !known.mailbox.closed) {
      return known;
    }
    known?.mailbox.close();
    const attachment = { number, carrier, mailbox: new Mailbox() };
    this.#attachments.set(number, attachment);
    if (this.#choice > 0 && number === this.#choices.get(this.#choice)) {
      this.#choose(attachment);
    }
    if (this.options.greeting) {
      this.session?.attach(attachment.mailbox);
      this.session?.attach(new Mailbox());
    }
    return attachment;
  }

  receive(arrival: Arrival): void {
    const { attachment: number, batch } = arrival;
    const attachment = this.#attachments.get(number);
    this.options.watch.observe(() => {
      this.#noteChoice(number, batch?.choice ?? 0);
      this.onArrival(arrival);
    });
    if (!batch || !this.session) {
      return;
    }
    if (attachment && batch.ping > 0) {
      const pong = batchOf({ pong: batch.ping, sent: this.session.sent });
      attachment.mailbox.put(pong);
      // The session records the ping below, and the transcript should show the pong after it.
      queueMicrotask(() => this.options.watch.transcript.batch("sent", pong, false));
    }
    if (batch.choice > this.#choice) {
      // An `Append` may overtake its attachment. The choice then takes effect when that arrives (CAR-7).
      this.#choice = batch.choice;
      this.options.watch.observe(() => attachment && this.#choose(attachment));
    }
    this.session.receive(batch);
  }

  /** Sends `close` down every attachment, and refuses to open another session. */
  end(batch: Batch): void {
    this.ended = true;
    this.options.watch.transcript.batch("sent", batch, false);
    this.session?.stop();
    for (const { mailbox } of this.#attachments.values()) {
      mailbox.put(batch);
    }
  }

  close(): void {
    this.session?.stop();
    this.hangUp();
    this.successor?.close();
  }

  /** Ends every attachment cleanly, but for `spared`. */
  hangUp(spared?: Attachment): void {
    for (const attachment of this.#attachments.values()) {
      if (attachment !== spared) {
        attachment.mailbox.close();
      }
    }
  }

  #noteChoice(attachment: number, choice: number): void {
    const first = this.#choices.get(choice) ?? attachment;
    if (choice > 0 && first !== attachment) {
      const seen = `choice ${choice} on attachments ${first} and ${attachment}`;
      throw new Violation("CAR-10", "a higher number for each new choice", seen);
    }
    this.#choices.set(choice, attachment);
  }

  #choose(attachment: Attachment): void {
    this.downlink = attachment;
    this.carried.add(attachment.carrier);
    if (!this.options.greeting) {
      this.session?.attach(attachment.mailbox);
    }
  }

  /** A server cannot choose the carrier. It forces a switch by refusing the current one, if another is left. */
  readonly #sever = (kind: Break): void => {
    const carrier = this.downlink?.carrier;
    const left = this.options.usable.filter((name) => name !== carrier && !this.#barred.has(name));
    if (kind === "switch" && carrier && left.length > 0) {
      this.#barred.add(carrier);
    }
    if (kind === "cut") {
      this.#cutConnections();
    }
    this.hangUp();
  };
}
