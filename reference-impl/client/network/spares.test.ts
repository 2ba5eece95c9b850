import { PassThrough } from "node:stream";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Spares } from "./spares.js";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function dialling() {
  const sockets = [];
  const connect = vi.fn(async () => sockets[sockets.push(new PassThrough()) - 1]);
  return { sockets, connect, spares: new Spares(connect) };
}

test("spares are handed out oldest first, once each, and are then the taker's", async () => {
  const { sockets, spares } = dialling();
  spares.fill(2);
  spares.fill(2);
  expect(sockets).toHaveLength(2);
  const taken = [await spares.take(), await spares.take(), await spares.take()];
  expect(taken.map((socket) => sockets.indexOf(socket))).toEqual([0, 1, 2]);
  spares.clear();
  await vi.runAllTimersAsync();
  expect(sockets.map(({ destroyed }) => destroyed)).toEqual([false, false, false]);
});

test.each([
  ["is cleared", ({ spares }) => spares.clear()],
  ["stays unused", () => vi.advanceTimersByTime(3000)],
  ["is ended with last words that nobody has read", ({ sockets }) => sockets[0].end("HTTP/1.1 408")],
  ["is closed by the other end", ({ sockets }) => sockets[0].destroy()],
])("a spare that %s is not handed out", async (_name, happen) => {
  const world = dialling();
  world.spares.fill(1);
  await vi.advanceTimersByTimeAsync(0);
  happen(world);
  await vi.advanceTimersByTimeAsync(0);
  expect(await world.spares.take()).toBe(world.sockets[1]);
  expect(world.sockets[0].destroyed).toBe(true);
});

test("what the other end has said on a live spare is still there for its taker", async () => {
  const { sockets, spares } = dialling();
  spares.fill(1);
  sockets[0].write("SETTINGS");
  expect(String((await spares.take()).read())).toBe("SETTINGS");
});

test("a dial that fails is reported only to one who waits for it", async () => {
  const { sockets, connect, spares } = dialling();
  connect.mockRejectedValueOnce(new Error("awaited")).mockRejectedValueOnce(new Error("unseen"));
  spares.fill(2);
  await expect(spares.take()).rejects.toThrow("awaited");
  expect(await spares.take()).toBe(sockets[0]);
});
