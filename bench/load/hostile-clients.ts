import { once } from "node:events";
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { OpenRequestSchema, OpenResponseSchema } from "../../gen/towline/v1/session_pb.js";
import { envelope } from "../../reference-impl/carriers/duplex/envelope.js";
import { type Method, SERVICE_PATH } from "../../reference-impl/carriers/http/routes.js";
import { decode } from "../../reference-impl/session/codec.js";
import { ABUSES_OF_A_SERVER, type Abuse } from "./abuses.js";
import { bytesOf, MIB, RawEnd } from "./raw-end.js";
import { expectNoFailures, HEAP_MIB, judge, type Run, range, SETTLE_MS } from "./run.js";
import { User } from "./user.js";

/** How many sessions play each abuse at once. */
const SESSIONS = 4;
const OPEN = bytesOf(OpenRequestSchema, { versions: [1] });

/** A principal that keeps no rule, on connections of its own. */
class Intruder {
  readonly ends: RawEnd[] = [];
  readonly #url: string;
  readonly #name: string;
  readonly #connections: ClientHttp2Session[] = [];

  constructor(url: string, name: string) {
    this.#url = url;
    this.#name = name;
  }

  connect(): ClientHttp2Session {
    const connection = connect(this.#url, { maxSessionMemory: 1000 }).on("error", () => {});
    this.#connections.push(connection);
    return connection;
  }

  request(connection: ClientHttp2Session, method: Method): ClientHttp2Stream {
    const type = method === "Duplex" ? "application/connect+proto" : "application/proto";
    const headers = { ":method": "POST", ":path": SERVICE_PATH + method, "content-type": type };
    return connection.request({ ...headers, authorization: `Bearer ${this.#name}` }).on("error", () => {});
  }

  /** The reply's body, or the code of its refusal. */
  async open(connection: ClientHttp2Session): Promise<Uint8Array | string> {
    const stream = this.request(connection, "Open").end(OPEN);
    const [head] = await once(stream, "response");
    const body = await buffer(stream);
    return head[":status"] === 200 ? body : JSON.parse(body.toString()).code;
  }

  stream(connection: ClientHttp2Session): RawEnd {
    const end = new RawEnd("client", this.request(connection, "Duplex"));
    this.ends.push(end);
    return end;
  }

  async play({ play }: Abuse, mib: number): Promise<void> {
    const connection = this.connect();
    const { key } = decode(OpenResponseSchema, (await this.open(connection)) as Uint8Array);
    const end = this.stream(connection);
    await end.send({ choice: 1 }, { key, attachment: 1 });
    await play(end, mib);
  }

  /** Ends its sessions, where it can, so that the next abuse is measured alone. */
  async leave(): Promise<void> {
    for (const end of this.ends) void end.send({ close: { code: 1 } });
    await sleep(100);
    for (const connection of this.#connections) connection.destroy();
  }
}

/** Abuses that need no session. Each resolves to a refusal's code, if it can see one apart from its streams. */
const FLOODS: Record<string, (intruder: Intruder) => Promise<string | undefined>> = {
  async "streams that never speak"(intruder) {
    for (const connection of range(6).map(() => intruder.connect()))
      for (const _ of range(500)) intruder.stream(connection);
    await intruder.ends[0]?.until(() => false);
    return undefined;
  },
  async "envelopes that never end"(intruder) {
    const most = envelope(new Uint8Array(2 * MIB)).subarray(0, -1);
    for (const _ of range(150)) await intruder.stream(intruder.connect()).write(most);
    return undefined;
  },
  async "flood of opens"(intruder) {
    const connection = intruder.connect();
    const refusals: string[] = [];
    const flood = async (): Promise<void> => {
      for (let i = 0; i < 500 && refusals.length < 1000; i++) {
        const reply = await intruder.open(connection);
        if (typeof reply === "string") refusals.push(reply);
      }
    };
    await Promise.all(range(100).map(flood));
    return refusals[0];
  },
};

/** Plays each abuse, with up to `size` MiB, against a server under a heap cap, while an honest client works. */
export const hostileClients: Run = async (fleet, tally, { size }) => {
  const node = await fleet.node({ heapMib: HEAP_MIB });
  const user = await User.connect(node.url, "honest", tally);
  const serve = (): Promise<unknown> => Promise.all([user.task(20, 5), user.complete()]);
  const abuses: Record<string, unknown> = {};
  const play = async (
    name: string,
    expected: Abuse["expected"],
    act: (typeof FLOODS)[string],
  ): Promise<void> => {
    const intruder = new Intruder(node.url, name);
    const [code] = await Promise.all([act(intruder), serve()]);
    await Promise.all([sleep(SETTLE_MS), serve()]);
    if (expected === "refused" && !code)
      await Promise.race(intruder.ends.map((end) => end.until(() => false)));
    const refusal = code ?? intruder.ends.find((end) => end.refusal)?.refusal;
    abuses[name] = judge(tally, name, expected, refusal, await node.process.memory());
    await intruder.leave();
  };
  for (const [name, abuse] of Object.entries(ABUSES_OF_A_SERVER)) {
    await play(name, abuse.expected, async (intruder) => {
      await Promise.all(range(SESSIONS).map(() => intruder.play(abuse, size / SESSIONS)));
      return undefined;
    });
  }
  for (const [name, flood] of Object.entries(FLOODS)) await play(name, "refused", flood);
  await (await User.connect(node.url, "newcomer", tally)).complete();
  expectNoFailures(tally);
  return { abuses, peakRssMib: (await node.process.memory()).peakRssMib };
};
