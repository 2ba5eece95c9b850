import { PipeRequestSchema, PipeResponseSchema } from "../../../gen/towline/v1/pipe_pb.js";
import { Code } from "../../../gen/towline/v1/status_pb.js";
import { Application, messagesOf } from "../../oracle/client-application.js";
import { expectEqual } from "../../watch.js";
import { lostSession } from "./lost-session.js";
import { onSession } from "./on-session.js";

/** Half a character, half a CRLF, and every byte there is. */
const PIECES = [[0xf0, 0x9f], [0x98, 0x80, 0x0d], [0x0a], [...Array(256).keys()]].map((one) =>
  Uint8Array.from(one),
);

function hex(pieces: readonly Uint8Array[]): string {
  return Buffer.concat(pieces).toString("hex");
}

const pipes = onSession(
  {
    id: "pipes",
    summary: "A pipe names its service once, passes every byte on, and ends well only with an exit",
    rules: ["PIP-1", "PIP-3", "PIP-7"],
    needs: { exchanges: ["pipe"] },
    everywhere: true,
  },
  async (session) => {
    const { watch, ask } = session;
    const application = new Application(session);
    const { request, channel } = await application.open("pipe", "sort");
    for (const input of PIECES) {
      await ask({ case: "write", value: { request, input, end: input === PIECES.at(-1) } });
    }
    await watch.until("PIP-3", "finish, at the end of the input", () => channel.finished);
    const bodies = messagesOf(channel, PipeRequestSchema).map(({ body }) => body);
    const names = bodies.flatMap((body, index) =>
      body.case === "name" ? [{ index, name: body.value }] : [],
    );
    expectEqual("PIP-1", "the messages with a name", names, [{ index: 0, name: "sort" }]);
    const input = bodies.flatMap((body) => (body.case === "input" ? [body.value] : []));
    expectEqual("PIP-3", "the input", hex(input), hex(PIECES));

    for (const value of PIECES) {
      channel.send(PipeResponseSchema, { body: { case: "output", value } });
      channel.send(PipeResponseSchema, { body: { case: "errorOutput", value: value.toReversed() } });
    }
    channel.send(PipeResponseSchema, { body: { case: "exit", value: { status: 3 } } });
    channel.end(Code.OK);
    await application.expectResult("PIP-7", "a pipe whose service exited with 3", request, "3");
    const got = application.events.flatMap((event) => (event.case === "pipe" ? [event.value] : []));
    expectEqual("PIP-3", "the output", hex(got.map(({ output }) => output)), hex(PIECES));
    const reversed = PIECES.map((piece) => piece.toReversed());
    expectEqual("PIP-3", "the error output", hex(got.map(({ errorOutput }) => errorOutput)), hex(reversed));

    const curt = await application.open("pipe", "curt");
    curt.channel.end(Code.OK);
    await application.expectNoResult("PIP-7", "a pipe that ended without an exit", curt.request);
  },
);

export const pipeChecks = [pipes, lostSession("pipe", "PIP-7")];
