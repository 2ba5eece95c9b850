import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { BatchSchema } from "../../../gen/towline/v1/batch_pb.js";
import { emptyBatch } from "../../session/batch.js";
import { Uplink } from "./uplink.js";

/** An uplink whose calls are answered only when the test says so, filled with one frame a call. */
function backedUp() {
  const calls = [];
  const unary = (_request, { reply }) => {
    const call = { aborted: false, abort: () => (call.aborted = true) };
    calls.push(Object.assign(call, { answer: (ack) => reply({ batch: { ...emptyBatch(), ack } }) }));
    return call;
  };
  const uplink = new Uplink({ service: { transport: {}, unary } }, 1, { acknowledge() {} });
  while (uplink.writable)
    uplink.send(create(BatchSchema, { frames: [{ sequence: calls.length + 1, channel: 1 }] }));
  const ping = (ack) => {
    uplink.send({ ...emptyBatch(), ping: 1 });
    calls.at(-1).answer(ack);
  };
  return { uplink, calls: [...calls], ping };
}

test("calls whose replies were lost do not block the uplink for good", () => {
  const { uplink, calls, ping } = backedUp();
  ping(calls.length);
  expect([uplink.writable, calls.every(({ aborted }) => aborted)]).toEqual([true, true]);
});

test("calls that are still delivering frames are left alone when a ping overtakes them", () => {
  const { uplink, calls, ping } = backedUp();
  ping(0);
  expect([uplink.writable, calls.some(({ aborted }) => aborted)]).toEqual([false, false]);
});
