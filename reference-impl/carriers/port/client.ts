import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import { emptyBatch } from "../../session/batch.js";
import { type TowlineError, toStatus } from "../../session/errors.js";
import type { Attachment, AttachmentListener, Carrier } from "../carrier.js";
import { type Port, postBatch } from "./port.js";

const LAST_WORDS_MS = 1000;

/**
 * The editor's end of a port. The link attaches anew after a silence and counts its pings from 1, but to the agent the
 * port is one attachment, on which pings have to keep rising. So each attachment's are shifted past the last one's.
 */
export class PortCarrier implements Carrier {
  readonly name = "port";
  readonly #port: Port;
  #listener: Pick<AttachmentListener, "receive"> | undefined;
  #death: TowlineError | undefined;
  /** The highest ping posted, and what that was when the current attachment began. */
  #ping = 0;
  #pingBase = 0;

  constructor(port: Port) {
    this.#port = port;
  }

  attach(_number: number, first: Batch, listener: AttachmentListener): Attachment {
    this.#listener = listener;
    this.#pingBase = this.#ping;
    this.#send(first);
    if (this.#death) queueMicrotask(() => this.#mourn());
    return { writable: true, send: (batch) => this.#send(batch), close: () => (this.#listener = undefined) };
  }

  /** A batch came from the agent. */
  receive(batch: Batch): void {
    batch.pong = Math.max(batch.pong - this.#pingBase, 0);
    this.#listener?.receive(batch);
  }

  /** Posts a batch after the link has let go, and resolves when the agent has taken it, or has had its time. */
  deliver(batch: Batch): Promise<void> {
    if (batch.close || this.#death) return Promise.resolve(this.#send(batch));
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, LAST_WORDS_MS);
      this.#pingBase = this.#ping;
      this.#listener = {
        receive({ pong, close }) {
          if (pong === 0 && !close) return;
          clearTimeout(timer);
          resolve();
        },
      };
      this.#send({ ...batch, ping: 1 });
    });
  }

  /** The agent is gone, which ends the session. */
  died(error: TowlineError): void {
    this.#death ??= error;
    this.#mourn();
  }

  #send(batch: Batch): void {
    if (batch.ping > 0) this.#ping = this.#pingBase + batch.ping;
    postBatch(this.#port, batch.ping > 0 ? { ...batch, ping: this.#ping } : batch);
  }

  #mourn(): void {
    this.#listener?.receive({ ...emptyBatch(), close: toStatus(this.#death) });
  }
}
