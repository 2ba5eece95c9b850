import { text } from "node:stream/consumers";
import { Code as CallCode, ConnectError } from "@connectrpc/connect";
import { AppendRequestSchema, type SessionKey } from "../../gen/towline/v1/session_pb.js";
import { Code } from "../../gen/towline/v1/status_pb.js";
import type { ServerStage } from "../oracle/play.js";
import { type Opened, openSession } from "../peer/client.js";
import { Connections, type Service } from "../peer/connections.js";
import { LIMIT_FLOORS, TIMER_FLOORS, wishedLimits, wishedTimers } from "../peer/terms.js";
import { batchOf, carrierNames, codeName, encode } from "../peer/wire.js";
import { expectEqual, quote, Violation } from "../watch.js";
import { type Check, fixed } from "./check.js";

/** A session that is driven call by call. */
interface Bare extends Opened {
  readonly connections: Connections;
  readonly service: Service;
  readonly call: { readonly timeoutMs: number };
  /** Appends frame 1 if `first` is set, and gives the reply's `ack` or the code of its `close`. */
  append(first: boolean, key?: SessionKey, service?: Service): Promise<number | string>;
}

const FIRST_FRAME = batchOf({
  frames: [{ sequence: 1, channel: 1, body: { case: "open", value: { kind: "org.example.unknown" } } }],
});

/** Makes a check on single calls. One that fails, where the check does not expect it to, breaks its first rule. */
function onCalls(
  about: Omit<Check<ServerStage>, "run">,
  use: (bare: Bare, stage: ServerStage) => Promise<void>,
) {
  return fixed<ServerStage>(about, async (stage) => {
    const opened = await openSession(stage.endpoint, {}, stage.patienceMs);
    const connections = new Connections(stage.endpoint);
    const call = { timeoutMs: stage.patienceMs };
    const append: Bare["append"] = async (first, key = opened.key, service = connections.unary) => {
      const { batch } = await service.append({ key, attachment: 1, batch: first ? FIRST_FRAME : {} }, call);
      return batch?.close ? codeName(batch.close) : (batch?.ack ?? "no batch");
    };
    // A plain POST has no time-out of its own.
    const hang = setTimeout(() => connections.close(), 2 * stage.patienceMs);
    stage.tally.sessions++;
    try {
      await use({ ...opened, connections, service: connections.unary, call, append }, stage);
      await connections.unary.append(
        { key: opened.key, attachment: 1, batch: { close: { code: Code.OK } } },
        call,
      );
    } catch (error) {
      const failed = () =>
        new Violation(about.rules[0] ?? "", "a reply", quote(ConnectError.from(error).message));
      throw error instanceof Violation ? error : failed();
    } finally {
      clearTimeout(hang);
      connections.close();
    }
  });
}

/** The name of the code with which a call fails. */
function failureOf(call: Promise<unknown>): Promise<string> {
  return call.then(
    () => "no error",
    (error: unknown) => CallCode[ConnectError.from(error).code],
  );
}

function expectWithin<K extends string>(
  stated: NoInfer<Record<K, number>>,
  floors: Record<K, number>,
  asked: Record<K, number>,
) {
  for (const key of Object.keys(floors) as K[]) {
    if (stated[key] < floors[key] || stated[key] > asked[key]) {
      throw new Violation("SES-2", `${key} from ${floors[key]} to ${asked[key]}`, `${stated[key]}`);
    }
  }
}

const open = onCalls(
  {
    id: "open",
    summary: "Open settles the version, a new key and the terms",
    rules: ["SES-1", "SES-2", "VER-2", "SEC-6", "CAR-1"],
  },
  async ({ response, key, terms, service, call }) => {
    expectWithin(terms.limits, LIMIT_FLOORS, wishedLimits({}));
    expectWithin(terms.timers, TIMER_FLOORS, wishedTimers({}));
    expectEqual("CAR-1", "poll among the carriers", carrierNames(response.carriers).includes("poll"), true);
    const other = await service.open({ versions: [4000, 1], limits: { windowBytes: 1 } }, call);
    expectEqual("VER-2", "the version", other.version, 1);
    if ((other.limits?.windowBytes ?? 0) < LIMIT_FLOORS.windowBytes) {
      throw new Violation("SES-2", "no limit below its floor", `a window of ${other.limits?.windowBytes}`);
    }
    if (other.key?.id === key.id) {
      throw new Violation("SES-1", "a new key", "the same id twice");
    }
    if (key.secret.length < 16 || Buffer.from(key.secret).equals(other.key?.secret ?? key.secret)) {
      throw new Violation("SEC-6", "a new secret of at least 16 bytes", "a short or repeated one");
    }
    const code = await failureOf(service.open({ versions: [4000] }, call));
    expectEqual("VER-2", "the error when no version is shared", code, "FailedPrecondition");
  },
);

const credentials = onCalls(
  {
    id: "credentials",
    summary:
      "A wrong token is refused, a wrong secret looks like an unknown session, and neither has any effect",
    rules: ["SEC-1", "SEC-3", "SES-18"],
  },
  async ({ key, append, call }, { endpoint }) => {
    for (const token of ["", `wrong-${"0".repeat(16)}`]) {
      const stranger = new Connections({ ...endpoint, token });
      const codes = [
        await failureOf(stranger.unary.open({ versions: [1] }, call)),
        await failureOf(append(true, key, stranger.unary)),
        await failureOf(stranger.unary.poll({ key, attachment: 1, batch: FIRST_FRAME }, call)),
      ];
      stranger.close();
      const what = `the errors of Open, Append and Poll with ${token ? "a wrong" : "no"} token`;
      expectEqual("SEC-1", what, codes, Array(3).fill("Unauthenticated"));
    }
    expectEqual("SEC-1", "the ack after refused requests", await append(false), 0);
    expectEqual(
      "SES-18",
      "the reply for an unknown id",
      await append(true, { ...key, id: "none" }),
      "SESSION_LOST",
    );
    const secret = key.secret.map((byte, index) => (index === key.secret.length - 1 ? byte ^ 1 : byte));
    expectEqual(
      "SEC-3",
      "the reply to a wrong secret",
      await append(true, { ...key, secret }),
      "SESSION_LOST",
    );
    expectEqual("SEC-3", "the ack after a wrong secret", await append(false), 0);
  },
);

const malformed = onCalls(
  {
    id: "malformed-batch",
    summary: "A request that cannot be decoded gets a coded error, and harms no session",
    rules: ["CAR-3", "VER-3"],
  },
  async ({ key, connections, append }) => {
    const whole = encode(AppendRequestSchema, { key, attachment: 1, batch: FIRST_FRAME }, false);
    const bodies = {
      "a batch that is cut short": whole.subarray(0, -3),
      "bytes that are not protobuf": Buffer.alloc(16, 0xff),
      "attachment 0": encode(AppendRequestSchema, { key, batch: FIRST_FRAME }, false),
    };
    for (const method of ["Append", "Poll"]) {
      for (const [name, body] of Object.entries(bodies)) {
        const reply = await connections.post(method, body);
        const answer = await text(reply);
        if (reply.statusCode === 200 || !/"code"\s*:\s*"[a-z_]+"/.test(answer)) {
          const seen = `status ${reply.statusCode}, ${quote(answer)}`;
          throw new Violation("CAR-3", `a coded error from ${method} for ${name}`, seen);
        }
      }
    }
    expectEqual("CAR-3", "the ack after malformed requests", await append(false), 0);
    // Field 1000, as a varint.
    const reply = await connections.post("Append", Buffer.concat([whole, Buffer.from([0xc0, 0x3e, 1])]));
    await text(reply);
    expectEqual("VER-3", "the ack after a request with an unknown field", await append(false), 1);
  },
);

const attachments = onCalls(
  {
    id: "attachments",
    summary:
      "Append acknowledges at once, pings are answered where they came, and frames go down the choice alone",
    rules: ["CAR-2", "APP-1", "SES-8", "CAR-7", "CAR-8", "CAR-9", "POL-2"],
  },
  async ({ key, connections, service, call, append }, { carriers }) => {
    expectEqual("APP-1", "the ack of frame 1, on an unknown attachment,", await append(true), 1);
    expectEqual("SES-8", "the ack of a repeat", await append(true), 1);
    for (const protocol of carriers.includes("duplex") ? (["grpc", "connect"] as const) : []) {
      const ack = await append(true, key, connections.http2(protocol));
      expectEqual("CAR-2", `the ack in ${protocol} over HTTP/2`, ack, 1);
    }
    const poll = async (attachment: number, signals: { ping?: number; choice?: number }) =>
      (await service.poll({ key, attachment, batch: signals }, call)).batch ?? batchOf({});
    const unchosen = await poll(2, { ping: 7 });
    expectEqual("CAR-8", "the pong on an attachment that is not chosen", unchosen.pong, 7);
    expectEqual("CAR-9", "the number of frames before the first choice", unchosen.frames.length, 0);
    // The end of channel 1 is due, but a server may first answer with signals alone.
    const deadline = performance.now() + call.timeoutMs;
    while ((await poll(3, { choice: 2 })).frames.length === 0) {
      if (performance.now() > deadline) {
        throw new Violation("POL-2", "a frame down the chosen attachment", "only polls without one");
      }
    }
    const outvoted = await poll(2, { ping: 8, choice: 1 });
    expectEqual("CAR-9", "the number of frames down a lower choice", outvoted.frames.length, 0);
    expectEqual("CAR-8", "pong and sent", [outvoted.pong, outvoted.sent > 0], [8, true]);
  },
);

/** The checks that make single calls to a server, with no peer to repair anything. */
export const requestChecks: readonly Check<ServerStage>[] = [open, credentials, malformed, attachments];
