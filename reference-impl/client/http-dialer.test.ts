import { create, toBinary } from "@bufbuild/protobuf";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Carrier, OpenResponseSchema } from "../../gen/towline/v1/session_pb.js";
import { Service } from "../carriers/http/service.js";
import { HttpDialer } from "./http-dialer.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const REPLY = create(OpenResponseSchema, { version: 1, key: {}, timers: {}, carriers: [Carrier.POLL] });

/** Opens a session with a token that takes a minute to get. `statusOf` gives the status of each try, or nothing for silence. */
async function openAfterSignIn(statusOf) {
  let posts = 0;
  const post = (_request, listener) => {
    const status = statusOf(++posts);
    setTimeout(() => {
      if (!status) return;
      listener.head(status, () => "application/proto");
      listener.data(toBinary(OpenResponseSchema, REPLY));
      listener.end(() => undefined);
    });
    return { abort() {} };
  };
  const token = () => new Promise((resolve) => setTimeout(resolve, 61_000, "token"));
  const service = new Service({
    url: new URL("http://agent.test"),
    transport: { post, dropIdle() {} },
    token,
  });
  const outcome = new HttpDialer(service, {}).open([], new AbortController().signal).then(
    () => "opened",
    ({ code }) => code,
  );
  await vi.advanceTimersByTimeAsync(75_000);
  return { outcome: await outcome, posts };
}

test("the time that the user takes to sign in does not count against Open", async () => {
  expect(await openAfterSignIn(() => 200)).toEqual({ outcome: "opened", posts: 1 });
});

test("a passing failure after a slow sign-in is still tried again", async () => {
  expect(await openAfterSignIn((tries) => (tries === 1 ? 502 : 200))).toEqual({
    outcome: "opened",
    posts: 2,
  });
});

test("a server that is silent after a slow sign-in still gets only its time", async () => {
  expect((await openAfterSignIn(() => undefined)).outcome).toBe("no_answer");
});
