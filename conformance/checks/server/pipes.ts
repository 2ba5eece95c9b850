import { PipeRequestSchema, PipeResponseSchema } from "../../../gen/towline/v1/pipe_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { Scripts } from "../../oracle/server-scripts.js";
import { type ServerSession, withServer } from "../../oracle/server-session.js";
import type { PeerChannel } from "../../peer/channel.js";
import { batchOf } from "../../peer/wire.js";
import { expectEqual } from "../../watch.js";
import { expectRefusal } from "../barriers.js";
import { type Check, fixed } from "../check.js";
import { closeSession, expectEndIfAllowed, onSession } from "./sessions.js";

const PIPES = { exchanges: ["pipe"], adapter: true };
/** Every byte value, so nothing that is taken for text survives. */
const BYTES = Buffer.from(Array.from({ length: 3000 }, (_, index) => index % 256));
const FLOOD_CREDIT = 2 ** 30;
const FLOOD_BYTES = 2 ** 15;

function open({ peer }: ServerSession, name: string): PeerChannel {
  const channel = peer.open("pipe");
  channel.send(PipeRequestSchema, { body: { case: "name", value: name } });
  return channel;
}

function write(channel: PeerChannel, value: Uint8Array): void {
  channel.send(PipeRequestSchema, { body: { case: "input", value } });
}

function bodies(channel: PeerChannel) {
  return channel.messages
    .map((bytes) => channel.read(PipeResponseSchema, bytes).body)
    .filter((body) => body.case);
}

function joined(channel: PeerChannel, stream: "output" | "errorOutput"): Buffer {
  return Buffer.concat(bodies(channel).flatMap((body) => (body.case === stream ? [body.value] : [])));
}

const names = onSession(
  {
    id: "pipe-names",
    summary: "A pipe needs the exact name of a service, first",
    rules: ["PIP-2"],
    needs: { exchanges: ["pipe"] },
  },
  {},
  async (session) => {
    const { peer, stage } = session;
    // A server that is given by URL may well have services of such names.
    const near = stage.adapter ? ["Echo", "echo ", "./echo", "echo a", "constructor"] : [];
    for (const name of ["org.example.unknown", ...near]) {
      const channel = open(session, name);
      channel.finish();
      await expectEndIfAllowed(session, "PIP-2", `a pipe to "${name}"`, channel, "NOT_FOUND");
    }
    const [early, empty] = [peer.open("pipe"), peer.open("pipe")];
    write(early, BYTES.subarray(0, 1));
    empty.finish();
    await expectEndIfAllowed(
      session,
      "PIP-2",
      "a pipe with input before its name",
      early,
      "INVALID_ARGUMENT",
    );
    await expectEndIfAllowed(
      session,
      "PIP-2",
      "a pipe that is finished before its name",
      empty,
      "INVALID_ARGUMENT",
    );
  },
);

const relay = onSession(
  {
    id: "pipe-bytes",
    summary:
      "A pipe relays bytes unchanged under faults, passes on the end of input, and ends with the exit status",
    rules: ["PIP-3", "PIP-4", "PIP-5"],
    needs: PIPES,
  },
  {},
  async (session) => {
    const { peer, watch } = session;
    const channel = open(session, "echo");
    let length = 0;
    for (const fault of ["repeat", "reorder", "lose-received", "lose-sent"] as const) {
      peer.faults.arm(fault);
      write(channel, BYTES.subarray(length, length + 750));
      length += 750;
      await watch.until(
        "PIP-3",
        "the input to come back",
        () => joined(channel, "output").length >= length || channel.code,
      );
      expectEqual(
        "PIP-3",
        "the output",
        joined(channel, "output").toString("hex"),
        BYTES.toString("hex", 0, length),
      );
    }
    channel.finish();
    await watch.until("PIP-4", "a service to end with its input", () => channel.code);
    expectEqual(
      "PIP-4",
      "the error output after the end of input",
      joined(channel, "errorOutput").toString(),
      "end",
    );
    expectEqual("PIP-3", "the length of the output", joined(channel, "output").length, length);
    const last = bodies(channel).at(-1);
    expectEqual(
      "PIP-5",
      "the exit status and the end",
      [last?.case === "exit" && last.value.status, channel.code],
      [3, "OK"],
    );
  },
);

const stop = fixed<ServerStage>(
  {
    id: "pipe-stop",
    summary: "A service is stopped by a cancel, and by the session's end",
    rules: ["PIP-6"],
    needs: PIPES,
  },
  async (stage) => {
    for (const cause of ["a cancel", "the session's end"]) {
      await withServer(stage, {}, async (session) => {
        const scripts = new Scripts(session);
        const channel = open(session, "hold");
        await scripts.started("PIP-2", "the service", { name: "hold", channel });
        if (cause === "a cancel") {
          channel.cancel();
        } else {
          closeSession(session);
        }
        await session.watch.until("PIP-6", `the service to stop at ${cause}`, () =>
          scripts.stopped.has("hold"),
        );
      });
    }
  },
);

/** Credit is ample and the window small, so the server's own choice decides whose frames leave. */
const fairness = onSession(
  {
    id: "fairness",
    summary: "A channel that always has more to send starves no other",
    rules: ["CHN-12"],
    needs: PIPES,
  },
  { limits: { windowBytes: 8192 } },
  async (session) => {
    const { peer, watch } = session;
    const floods = [open(session, "flood"), open(session, "flood")];
    const { credits } = batchOf({
      credits: floods.map(({ id }) => ({ channel: id, limitBytes: BigInt(FLOOD_CREDIT) })),
    });
    peer.grantsCredit = false;
    peer.says = (batch) => ({ ...batch, credits });
    for (const channel of floods) {
      channel.receiveLimit = FLOOD_CREDIT;
      channel.onMessage = () => channel.messages.pop();
    }
    await watch.until("CHN-12", "output from both of two endless services", () =>
      floods.every((channel) => channel.receivedWeight > FLOOD_BYTES),
    );
    await expectRefusal(session, "CHN-12");
  },
);

export const pipeChecks: readonly Check<ServerStage>[] = [names, relay, stop, fairness];
