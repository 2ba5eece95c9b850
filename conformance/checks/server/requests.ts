import { text } from "node:stream/consumers";
import { AppendRequestSchema } from "../../../gen/towline/v1/session_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { Connections } from "../../peer/connections.js";
import { LIMIT_FLOORS, TIMER_FLOORS, wishedLimits, wishedTimers } from "../../peer/terms.js";
import { carrierNames, encode } from "../../peer/wire.js";
import { expectEqual, quote, Violation } from "../../watch.js";
import type { Check } from "../check.js";
import { unknownField } from "../session-rules.js";
import { failureOf, onCalls, opening } from "./calls.js";

const KINDS = ["document", "completion", "task", "diffs", "pipe"];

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
  {},
  async ({ opened: { response, key, terms }, service, call, stage }) => {
    expectWithin(terms.limits, LIMIT_FLOORS, wishedLimits({}));
    expectWithin(terms.timers, TIMER_FLOORS, wishedTimers({}));
    expectEqual("CAR-1", "poll among the carriers", carrierNames(response.carriers).includes("poll"), true);
    const missing = KINDS.filter((kind) => stage.exchanges.includes(kind) && !response.kinds.includes(kind));
    expectEqual("SES-1", "the declared kinds that Open leaves out", missing, []);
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

const timers = onCalls(
  {
    id: "timers",
    summary: "The stated timers are in proportion, whatever the client asks for",
    rules: ["LIM-6"],
  },
  { timers: { ackDelayMs: 100, resendMs: 100, heartbeatMs: 5000, pollHoldMs: 5000, resumeWindowMs: 6000 } },
  async ({ opened }) => {
    const { ackDelayMs, resendMs, heartbeatMs, pollHoldMs, resumeWindowMs } = opened.terms.timers;
    if (2 * ackDelayMs > resendMs || 3 * Math.max(heartbeatMs, pollHoldMs) > resumeWindowMs) {
      const seen = quote({ ackDelayMs, resendMs, heartbeatMs, pollHoldMs, resumeWindowMs });
      throw new Violation("LIM-6", "timers in proportion", seen);
    }
  },
);

const malformed = onCalls(
  {
    id: "malformed-batch",
    summary: "A request that cannot be decoded gets a coded error, and harms no session",
    rules: ["CAR-3", "VER-3", "LIM-5"],
  },
  {},
  async (calls) => {
    const { connections, opened } = calls;
    const { key, terms } = opened;
    const whole = encode(AppendRequestSchema, { key, attachment: 1, batch: opening(1) }, false);
    const bodies = {
      "a batch that is cut short": whole.subarray(0, -3),
      "bytes that are not protobuf": Buffer.alloc(16, 0xff),
      "attachment 0": encode(AppendRequestSchema, { key, batch: opening(1) }, false),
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
    expectEqual("CAR-3", "the ack after malformed requests", await calls.append({}), 0);
    // Field 1000, as a varint.
    await text(await connections.post("Append", Buffer.concat([whole, Buffer.from([0xc0, 0x3e, 1])])));
    expectEqual("VER-3", "the ack after a request with an unknown field", await calls.append({}), 1);
    const $unknown = unknownField(2 * terms.limits.maxBatchBytes + 2 ** 18 - whole.length - 16);
    expectEqual(
      "LIM-5",
      "the ack of a body near the greatest size",
      await calls.append({ ...opening(2), $unknown }),
      2,
    );
  },
);

const protocols = onCalls(
  {
    id: "protocols",
    summary: "The unary calls work in JSON, and in gRPC and over HTTP/2 where duplex is offered",
    rules: ["CAR-2", "VER-3"],
  },
  {},
  async (calls) => {
    const { stage, opened, call } = calls;
    const json = new Connections(stage.endpoint, true);
    const services = new Map([["JSON over HTTP/1.1", json.unary]]);
    for (const protocol of stage.carriers.includes("duplex") ? (["grpc", "connect"] as const) : []) {
      services.set(`${protocol} over HTTP/2`, calls.connections.http2(protocol));
    }
    try {
      let count = 0;
      for (const [name, service] of services) {
        const failure = await failureOf(
          service.open({ versions: [1], timers: { unusedTimeoutMs: 1 } }, call),
        );
        expectEqual("CAR-2", `the error of Open in ${name}`, failure, "no error");
        expectEqual("CAR-2", `the ack in ${name}`, await calls.append(opening(++count), { service }), count);
        expectEqual(
          "CAR-2",
          `the pong in ${name}`,
          (await calls.ping(1, { ping: count }, service)).pong,
          count,
        );
      }
      const known = encode(
        AppendRequestSchema,
        { key: opened.key, attachment: 1, batch: opening(++count) },
        true,
      );
      await text(
        await json.post("Append", Buffer.concat([Buffer.from('{"unknown":[{}],'), known.subarray(1)])),
      );
      expectEqual("VER-3", "the ack after JSON with an unknown field", await calls.append({}), count);
    } finally {
      json.close();
    }
  },
);

/** The checks of `Open`, and of the forms that a request may take. */
export const requestChecks: readonly Check<ServerStage>[] = [open, timers, malformed, protocols];
