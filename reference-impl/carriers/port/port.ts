import { type Batch, BatchSchema } from "../../../gen/towline/v1/batch_pb.js";
import { encode } from "../../session/codec.js";

type Listener = (event: unknown) => void;

/** A `Worker` or `MessagePort`, of a browser or of Node, or a worker's global scope. */
export type Port = { postMessage(message: unknown): void; start?(): void } & (
  | { on(type: string, listener: Listener): unknown }
  | { addEventListener(type: string, listener: Listener): void }
);

/** Calls `listener` with the value of each event, however the runtime hands it over. */
export function listen(port: Port, type: "message" | "error" | "exit" | "close", listener: Listener): void {
  if ("on" in port) port.on(type, listener);
  else
    port.addEventListener(type, (event) =>
      listener(type === "message" ? (event as MessageEvent).data : event),
    );
}

/** Calls `listener` with each of Towline's messages. Other values on the port are the application's own. */
export function receiveBytes(port: Port, listener: (bytes: Uint8Array) => void): void {
  listen(port, "message", (value) => {
    if (value instanceof Uint8Array) listener(value);
  });
  port.start?.();
}

export function postBatch(port: Port, batch: Batch): void {
  port.postMessage(encode(BatchSchema, batch));
}
