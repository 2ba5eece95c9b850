import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../reference-impl/client/index.js";
import { Connector } from "../reference-impl/client/network/connector.js";
import { listen } from "./sockets.js";

async function refusingProxy() {
  const proxy = createServer().on("connect", (_request, socket) =>
    socket.on("error", () => {}).end("HTTP/1.1 407 No\r\nproxy-authenticate: Basic\r\n\r\n"),
  );
  await listen(proxy);
  return proxy;
}

/** Connects through a proxy that refuses every tunnel, and gives the protocols of each connection that was dialled. */
async function dialsThroughRefusingProxy(userinfo) {
  const proxy = await refusingProxy();
  const dial = vi.spyOn(Connector.prototype, "connect");
  onTestFinished(() => dial.mockRestore());
  const options = { proxy: `http://${userinfo}127.0.0.1:${proxy.address().port}` };
  await expect(connect("https://agent.test", options)).rejects.toMatchObject({ code: "proxy_credentials" });
  return dial.mock.calls.map(([[protocol]]) => protocol);
}

test("the connection for duplex is dialled without waiting for Open", async () => {
  expect(await dialsThroughRefusingProxy("")).toContain("h2");
});

test("a wrong proxy password is tried once, not once for each carrier", async () => {
  expect(await dialsThroughRefusingProxy("user:stale@")).toEqual(["http/1.1"]);
});

test("a password that has just been refused does not reach the proxy again", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
  const proxy = await refusingProxy();
  const asked = vi.fn();
  proxy.on("connection", asked);
  const options = { proxy: `http://user:stale@127.0.0.1:${proxy.address().port}` };
  const connector = new Connector(new URL("https://agent.test"), options);
  for (let dial = 0; dial < 5; dial++)
    await expect(connector.connect([])).rejects.toMatchObject({ code: "proxy_credentials" });
  expect(asked).toHaveBeenCalledTimes(1);
});
