import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../reference-impl/client/index.js";
import { openSqliteDiffLog } from "../reference-impl/server/index.js";
import { scratchFolder, serve } from "./cli.js";
import { readAll } from "./diff-log-contract.js";
import { barrier, TOKEN } from "./pair.js";

const KILLS = Number(process.env.CRASH_KILLS ?? 10);
const KEY = { principal: "owner", workspace: "project" };
/** How many diffs are unconfirmed at any time, so that a kill always finds some on their way. */
const WRITERS = 8;

/** Keeps recording numbered diffs, and notes the version that each is confirmed with. */
function editor(client) {
  const state = { sent: 0, confirmed: [], going: true, onConfirm: () => {} };
  const write = async () => {
    while (state.going) {
      const n = ++state.sent;
      // Sizes vary, so that some commits span pages and the journal is checkpointed now and then.
      const hunks = `@@ -0,0 +1 @@\n+${"x".repeat((n * 7919) % 9000)}\n`;
      state.confirmed[n - 1] = await client.recordDiff(KEY.workspace, {
        kind: "create",
        path: `${n}`,
        hunks,
      });
      state.onConfirm();
    }
  };
  return Object.assign(state, { done: Promise.all(Array.from({ length: WRITERS }, write)) });
}

/** Checks that the log is the diffs 1 to n, each once and in order, and gives n. */
async function checkLog(data, after) {
  const log = await openSqliteDiffLog(data, { readOnly: true });
  const diffs = await readAll(log, KEY, after).finally(() => log.close());
  expect(diffs.map(({ version, path }) => [version, path])).toEqual(
    diffs.map((_, i) => [after + i + 1, `${after + i + 1}`]),
  );
  return after + diffs.length;
}

test(`after kill -9 at ${KILLS} random moments, every confirmed diff is in the log once, in order`, {
  timeout: 30_000 * KILLS,
}, async () => {
  const data = scratchFolder();
  let server = await serve(["--data", data]);
  // The client waits ever longer between sessions that end so soon, but opens one at once for a request.
  const onState = ({ error }) =>
    error?.code === "session_lost" && client.openChannel("hurry").catch(() => {});
  const client = await connect(server.url, { token: TOKEN, onState });
  onTestFinished(() => client.close());
  const state = editor(client);
  let logged = 0;
  for (const [confirms, micros] of fc.sample(fc.noBias(fc.tuple(fc.nat(60), fc.nat(4000))), {
    seed: 9,
    numRuns: KILLS,
  })) {
    const reached = barrier();
    let left = confirms + 1;
    state.onConfirm = () => --left === 0 && reached.resolve();
    await Promise.race([reached, state.done]);
    // Once the next diffs have left, a random spin puts the kill before, within or after their commit.
    await new Promise(setImmediate);
    await new Promise(setImmediate);
    for (const end = performance.now() + micros / 1000; performance.now() < end; );
    server.child.kill("SIGKILL");
    await server.done;
    const confirmed = state.confirmed.length;
    logged = await checkLog(data, logged);
    expect(logged).toBeGreaterThanOrEqual(confirmed);
    server = await serve(["--data", data, "--port", new URL(server.url).port]);
  }
  state.going = false;
  await state.done;
  expect(await checkLog(data, 0)).toBe(state.sent);
  expect(state.confirmed).toEqual(Array.from({ length: state.sent }, (_, i) => i + 1));
});
