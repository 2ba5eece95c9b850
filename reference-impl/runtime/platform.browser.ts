export { base64Decode as fromBase64 } from "@bufbuild/protobuf/wire";
export { crc32 } from "@foxglove/crc";

let turns: MessageChannel | undefined;
let waiting: (() => void)[] = [];

/** A message to ourselves, because browsers delay nested timers by 4 ms, and those of a hidden tab by far more. */
export function afterTurn(callback: () => void): void {
  if (!turns) {
    turns = new MessageChannel();
    turns.port1.onmessage = () => {
      const due = waiting;
      waiting = [];
      for (const run of due) run();
    };
  }
  if (waiting.push(callback) === 1) turns.port2.postMessage(null);
}

export function allocate(length: number): Uint8Array {
  return new Uint8Array(length);
}
