import { setTimeout } from "node:timers/promises";
import { openPath } from "../harness/path.js";
import { ask, now } from "../harness/streams.js";
import { expectSame, replyTo, sampleText, TokenCheck, tokenAt } from "../harness/tokens.js";
import type { Target, Workload } from "../harness/workload.js";
import { CARRIERS, EVERY_PEER, loadPeer, type PeerName } from "../peers/catalog.js";
import type { Session, Tls } from "../peers/peer.js";

const BITS_PER_SECOND = 10e6;
/** Requests from here up are answered at once. Those below give one token, and wait to be cancelled. */
const QUESTION = 100;
/** Each second has one cancel and one keystroke, at these times within it. */
const CANCEL_AT_MS = 200;
const KEYSTROKE_AT_MS = 450;
const CONNECTING_MS = 1000;

/** Something that happens once a run, and whose outcome may be asked for before or after. */
function occasion<Value>() {
  let happen!: (value: Value) => void;
  const outcome = new Promise<Value>((resolve) => (happen = resolve));
  return { happen, outcome };
}

export async function server(peer: PeerName, tls: Tls | undefined, bytes: number) {
  const expected = sampleText(bytes);
  let upload = occasion<{ at: number; text: string }>();
  const cancels: Promise<number>[] = [];
  async function* held(request: number, signal: AbortSignal): AsyncGenerator<string> {
    const cancel = occasion<number>();
    cancels[request] = cancel.outcome;
    signal.addEventListener("abort", () => cancel.happen(now()));
    yield tokenAt(request, 0);
    await cancel.outcome;
  }
  const url = await (await loadPeer(peer)).serve(
    {
      respond: (request, call) => (request < QUESTION ? held(request, call.signal) : replyTo(request)),
      uploaded: (text) => upload.happen({ at: now(), text }),
    },
    tls,
  );
  return {
    url: () => url,
    async seen() {
      const { at, text } = await upload.outcome;
      upload = occasion();
      expectSame("the upload", text, expected);
      return { uploadedAt: at, cancelledAt: await Promise.all(cancels.splice(0)) };
    },
  };
}

/** Starts a stream, and resolves to what cancels it once its token has come. */
function hold(session: Session, request: number): Promise<AbortController> {
  const abort = new AbortController();
  const check = new TokenCheck(request);
  return new Promise((resolve, reject) => {
    const onToken = (token: string): void => {
      check.take(token);
      resolve(abort);
    };
    session.request(request, onToken, { signal: abort.signal }).catch(reject);
  });
}

export async function client(name: PeerName, url: string, bytes: number, probes: number) {
  const peer = await loadPeer(name);
  const text = sampleText(bytes);
  let session: Session;
  let streams: AbortController[];
  return {
    async prepare() {
      session = await peer.connect(url);
      streams = await Promise.all(Array.from({ length: probes }, (_, request) => hold(session, request)));
      await ask(session, QUESTION, { keystroke: "a" });
    },
    async run() {
      const startedAt = now();
      const at = (second: number, ms: number) =>
        setTimeout(Math.max(0, startedAt + second * 1000 + ms - now()));
      session.upload(text);
      const cancels = streams.map(async (stream, second) => {
        await at(second, CANCEL_AT_MS);
        const cancelledAt = now();
        stream.abort();
        return cancelledAt;
      });
      const keystrokes = streams.map(async (_, second) => {
        await at(second, KEYSTROKE_AT_MS);
        return ask(session, QUESTION + second, { keystroke: "a" });
      });
      const [cancelledAt, keystrokeMs] = await Promise.all([Promise.all(cancels), Promise.all(keystrokes)]);
      return { startedAt, cancelledAt, keystrokeMs };
    },
    close: async () => void (await session.close()),
  };
}

function targets(roundTripMs: number): Target[] {
  return CARRIERS.flatMap((subject): Target[] => [
    ...["cancel", "keystroke"].flatMap((metric): Target[] => [
      { subject, metric, versus: ["sooner", "grpc-js"], bound: ["at least", 100] },
      ...(roundTripMs > 0 ? [{ subject, metric, bound: ["at most", 150] } as const] : []),
    ]),
    { subject, metric: "share", bound: ["at least", 85] },
  ]);
}

function behindUpload(name: string, roundTripMs: number, others: readonly PeerName[]): Workload {
  return {
    name,
    title: `The worst of five cancels and five keystrokes behind an 8 MiB upload, at 10 Mbit/s with ${roundTripMs} ms of round trip added`,
    metrics: {
      cancel: { label: "cancel", unit: "ms" },
      keystroke: { label: "keystroke's completion", unit: "ms" },
      share: { label: "upload's share of the link", unit: "%", moreIsBetter: true },
    },
    rounds: 3,
    warmUps: 0,
    // Whole seconds, so that the work of starting one upload falls between the probes of the others.
    staggerMs: 1000,
    targets: targets(roundTripMs),
    contenders: EVERY_PEER.map((peer) => ({
      name: peer,
      onRequest: ![...CARRIERS, ...others].includes(peer),
      async start(stage) {
        const bytes = stage.size(8 << 20, 1 << 20);
        const agent = await stage.spawn(import.meta.url, server, [peer, stage.settings.tls, bytes]);
        const path = await openPath(await agent.url(), { roundTripMs, bitsPerSecond: BITS_PER_SECOND });
        stage.defer(path.close);
        const editor = await stage.spawn(import.meta.url, client, [peer, path.url, bytes, stage.size(5, 1)]);
        return async () => {
          // Connecting takes each peer another time, and would put the runs of a round out of step.
          await Promise.all([editor.prepare(), setTimeout(CONNECTING_MS)]);
          const [sent, seen] = await Promise.all([editor.run(), agent.seen()]);
          await editor.close();
          const bestMs = (bytes * 8000) / BITS_PER_SECOND + roundTripMs / 2;
          return {
            cancel: Math.max(
              ...sent.cancelledAt.map((at, index) => (seen.cancelledAt[index] as number) - at),
            ),
            keystroke: Math.max(...sent.keystrokeMs),
            share: (100 * bestMs) / (seen.uploadedAt - sent.startedAt),
          };
        };
      },
    })),
  };
}

export const upload = behindUpload("upload", 50, ["grpc-js", "socket.io", "bare-sse"]);
export const uploadNear = behindUpload("upload-near", 0, ["grpc-js"]);
