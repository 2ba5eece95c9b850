import { randomBytes, randomUUID } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { OpenRequest, OpenResponseSchema, SessionKey } from "../../gen/towline/v1/session_pb.js";
import type { CarrierName } from "../networks/network.js";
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
}

interface Attachment {
  readonly carrier: CarrierName;
  readonly mailbox: Mailbox;
}

/** The server's side of one session with a client under test: its key, its attachments and the downlink. */
export class Host {
  readonly token = randomUUID();
  /** The carriers that have been the downlink. */
  readonly carried = new Set<CarrierName>();
  session: PeerSession | undefined;
  downlink: Attachment | undefined;
  /** How many of the next `Append` calls with frames get a proxy's block page. */
  blockPages = 0;
  ended = false;
  readonly #key = { id: randomUUID(), secret: randomBytes(16) };
  readonly #attachments = new Map<number, Attachment>();
  readonly #barred = new Set<CarrierName>();
  readonly #cutConnections: () => void;
  #choice = 0;

  constructor(
    readonly options: HostOptions,
    cutConnections: () => void,
  ) {
    this.#cutConnections = cutConnections;
  }

  get #offered(): readonly CarrierName[] {
    return this.options.offered ?? ["duplex", "sse", "poll"];
  }

  /** A repeated `Open` gets the same session, since the client cannot have seen the first reply. */
  open(request: OpenRequest): MessageInitShape<typeof OpenResponseSchema> {
    const { watch, fragments = false } = this.options;
    if (!request.versions.includes(1)) {
      watch.fail(new Violation("VER-1", "version 1 in Open", quote(request.versions)));
    }
    const terms = settleTerms(this.options, request);
    this.session ??= new PeerSession({ role: "server", terms, watch, fragments, sever: this.#sever });
    const carriers = this.#offered.map((name) => CARRIERS[name]);
    const { limits, timers } = this.session.terms;
    return { version: 1, key: this.#key, carriers, kinds: ["document", "completion"], limits, timers };
  }

  owns(key: SessionKey | undefined): boolean {
    return !this.ended && key?.id === this.#key.id && this.#key.secret.equals(key.secret);
  }

  /** The mailbox for a stream or a poll, or nothing if a switch has barred the carrier. */
  attach(number: number, carrier: CarrierName): Mailbox | undefined {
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
      return known.mailbox;
    }
    known?.mailbox.close();
    const attachment = { carrier, mailbox: new Mailbox() };
    this.#attachments.set(number, attachment);
    if (known && known === this.downlink) {
      this.#choose(attachment);
    }
    return attachment.mailbox;
  }

  receive(number: number, batch: Batch | undefined): void {
    const attachment = this.#attachments.get(number);
    if (!batch || !this.session) {
      return;
    }
    if (attachment && batch.ping > 0) {
      attachment.mailbox.put(batchOf({ pong: batch.ping, sent: this.session.sent }));
    }
    if (attachment && batch.choice > this.#choice) {
      this.#choice = batch.choice;
      this.options.watch.observe(() => this.#choose(attachment));
    }
    this.session.receive(batch);
  }

  /** Sends `close` down every attachment, and refuses to open another session. */
  end(batch: Batch): void {
    this.ended = true;
    this.session?.stop();
    for (const { mailbox } of this.#attachments.values()) {
      mailbox.put(batch);
    }
  }

  close(): void {
    this.session?.stop();
    this.#hangUp();
  }

  #choose(attachment: Attachment): void {
    this.downlink = attachment;
    this.carried.add(attachment.carrier);
    this.session?.attach(attachment.mailbox);
  }

  #hangUp(): void {
    for (const { mailbox } of this.#attachments.values()) {
      mailbox.close();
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
    this.#hangUp();
  };
}
