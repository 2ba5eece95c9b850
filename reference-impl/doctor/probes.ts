import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import type { Batch } from "../../gen/towline/v1/batch_pb.js";
import type { Attachment, Carrier } from "../carriers/carrier.js";
import { Waiter } from "../exchanges/waiter.js";
import { emptyBatch } from "../session/batch.js";
import type { TowlineError } from "../session/errors.js";
import { type Check, ms, pass, skip, warn } from "./check.js";

const ANSWER_MS = 2500;
const KIB = 1024;
const UPLOAD_SIZES = [8, 16, 32, 64, 128, 256, 512, 1024].map((size) => size * KIB);
/** An upload this slow has shown the rate, and a larger one would only take longer. */
const SLOW_UPLOAD_MS = 700;
const LOW_BYTES_PER_MS = 250;
/** What a client on `sse` or `poll` may use at once. */
const CROWD = 6;
/** A field number that the protocol leaves unused, so that servers ignore it (VER-3). */
const PADDING_FIELD = 2047;

/** One attachment that is never chosen, driven by hand. */
class Line {
  static #count = 0;
  error: TowlineError | undefined;
  pongs = 0;
  replies = 0;
  readonly #attachment: Attachment;
  readonly #waiter = new Waiter();

  constructor(carrier: Carrier) {
    const changed = (): void => this.#waiter.wake();
    this.#attachment = carrier.attach(
      ++Line.#count,
      { ...emptyBatch(), ping: 1 },
      {
        receive: ({ pong }) => {
          this.pongs = Math.max(this.pongs, pong);
          changed();
        },
        acknowledge: () => {
          this.replies++;
          changed();
        },
        fail: (error) => {
          this.error ??= error;
          changed();
        },
        drain() {},
        signals: emptyBatch,
      },
    );
  }

  /** Resolves to whether `done` came true within `timeoutMs`, and before any failure. */
  async until(done: () => boolean, timeoutMs = ANSWER_MS): Promise<boolean> {
    let late = false;
    const timer = setTimeout(() => {
      late = true;
      this.#waiter.wake();
    }, timeoutMs);
    while (!done() && !this.error && !late) await this.#waiter.wait();
    clearTimeout(timer);
    return done();
  }

  send(batch: Batch): void {
    this.#attachment.send(batch);
  }

  /** Resolves to whether a request of about `size` bytes is answered. */
  upload(size: number): Promise<boolean> {
    const data = new BinaryWriter().bytes(new Uint8Array(size - 256)).finish();
    const { replies } = this;
    this.send({
      ...emptyBatch(),
      $unknown: [{ no: PADDING_FIELD, wireType: WireType.LengthDelimited, data }],
    });
    return this.until(() => this.replies > replies, 2 * ANSWER_MS);
  }

  close(): void {
    this.#attachment.close();
  }
}

/** Whether `size` passes and twice that does not, twice over. Not every limit says 413, and chance refuses requests too. */
async function refusesOnly(poll: Carrier, size: number): Promise<boolean> {
  for (let round = 0; round < 2; round++) {
    const line = new Line(poll);
    const limited = size > 0 && (await line.upload(size)) && !(await line.upload(2 * size));
    line.close();
    if (!limited) return false;
  }
  return true;
}

/** Sends ever larger requests over `poll`'s uplink, to find the path's limit and its rate. */
export async function uploadCheck(poll: Carrier, maxBytes: number, roundTripMs: number): Promise<Check> {
  const line = new Line(poll);
  let passed = 0;
  let tookMs = 0;
  for (const size of UPLOAD_SIZES.filter((candidate) => candidate <= maxBytes)) {
    const startedAt = performance.now();
    if (!(await line.upload(size))) break;
    passed = size;
    tookMs = performance.now() - startedAt;
    if (tookMs - roundTripMs > SLOW_UPLOAD_MS) break;
  }
  line.close();
  const bytesPerMs = passed / Math.max(tookMs - roundTripMs, 0.1);
  const largest = `${passed / KIB} KiB`;
  if (passed === 0 && line.error?.code === "upload_too_large")
    return warn(
      "upload",
      "upload_too_large",
      `not even 8 KiB passes, so long messages may stall: ${line.error.message}`,
    );
  if (line.error && (line.error.code === "upload_too_large" || (await refusesOnly(poll, passed)))) {
    return warn("upload", "upload_limit", `${largest} passes, and more is refused: ${line.error.message}`, {
      bytes: passed,
    });
  }
  if (passed === 0) return skip("upload", `not measured: ${line.error?.message ?? "no answer"}`);
  const message = `${largest} went up in ${ms(tookMs)}${line.error ? `; with more, ${line.error.message}` : ""}`;
  const data = { bytes: passed, ms: tookMs };
  const slow = tookMs - roundTripMs > SLOW_UPLOAD_MS && bytesPerMs < LOW_BYTES_PER_MS;
  return slow ? warn("upload", "low_bandwidth", message, data) : pass("upload", message, { data });
}

/** Leaves an attachment idle for `idleMs`, and sees whether it lives. Says nothing if it never worked at all. */
export async function idleCheck(carrier: Carrier, idleMs: number): Promise<Check | undefined> {
  const line = new Line(carrier);
  try {
    if (!(await line.until(() => line.pongs > 0))) return undefined;
    const startedAt = performance.now();
    await line.until(() => false, idleMs);
    const data = { ms: performance.now() - startedAt };
    if (line.error) {
      const held = line.error.code === "http_error";
      const what = held ? "a request that waits is given up" : "an idle connection is cut";
      return warn(
        "idle",
        held ? "hold_limit" : "idle_cut",
        `${what} after ${ms(data.ms)}: ${line.error.message}`,
        data,
      );
    }
    line.send({ ...emptyBatch(), ping: 2 });
    if (await line.until(() => line.pongs > 1))
      return pass("idle", `${carrier.name} survives ${idleMs / 1000} s of silence`, { data });
    return warn(
      "idle",
      "idle_cut",
      `an idle connection is dropped, with no notice, within ${idleMs / 1000} s`,
      data,
    );
  } finally {
    line.close();
  }
}

/** How many streams could be open before one of them broke, or nothing if all could. */
async function crowdLimit(sse: Carrier): Promise<number | undefined> {
  const lines: Line[] = [];
  try {
    while (lines.length < CROWD) {
      const line = new Line(sse);
      lines.push(line);
      const answered = await line.until(() => line.pongs > 0);
      if (line.error?.code === "intercepted") return undefined;
      if (!answered || lines.some(({ error }) => error)) return lines.length - 1;
    }
    return undefined;
  } finally {
    for (const line of lines) line.close();
  }
}

/** Finds a limit on connections. Chance breaks streams too, but not three times at the same count. */
export async function crowdCheck(sse: Carrier): Promise<Check | undefined> {
  const limit = await crowdLimit(sse);
  if (!limit || (await crowdLimit(sse)) !== limit || (await crowdLimit(sse)) !== limit) return undefined;
  return warn("connections", "connection_limit", `streams break when more than ${limit} are open`, { limit });
}
