import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { TowlineError } from "../session/errors.js";

export type CarrierName = "duplex" | "sse" | "poll" | "port";

/** A way for a client to move one session's batches. */
export interface Carrier {
  readonly name: CarrierName;
  /** Starts an attachment whose request holds `batch`. The listener is never called before this returns. */
  attach(number: number, batch: Batch, listener: AttachmentListener): Attachment;
}

/** The client's end of an attachment. */
export interface Attachment {
  /** False while the uplink is backed up. The listener's `drain` is called when that is over. */
  readonly writable: boolean;
  /** True while a small, urgent batch can still go although `writable` is false. */
  readonly takesUrgent?: boolean;
  send(batch: Batch): void;
  /** Lets go of the connection at once. The listener hears nothing more. */
  close(): void;
}

export interface AttachmentListener {
  /** A batch came down the attachment. */
  receive(batch: Batch): void;
  /** A batch came in reply to an upload, which says nothing of the downlink. */
  acknowledge(batch: Batch): void;
  drain(): void;
  /** The attachment is of no more use. A clean end is a failure too (SES-16). */
  fail(error: TowlineError): void;
  /** The signals that every `Poll` has to hold (POL-1, CAR-10). */
  signals(): Batch;
}
