import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A relay to `url` that resets all of its connections every `everyMs`. `cuts` counts the times that it had any. */
export async function cutter(url, everyMs) {
  const sockets = new Set();
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true });
    sockets.add(client);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      from
        .on("error", () => {})
        .on("close", () => to.destroy())
        .pipe(to);
    }
    client.on("close", () => sockets.delete(client));
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  const path = { url: `http://127.0.0.1:${relay.address().port}`, cuts: 0 };
  const cut = () => {
    if (sockets.size > 0) path.cuts++;
    for (const socket of sockets) socket.writableEnded ? socket.destroy() : socket.resetAndDestroy();
  };
  const timer = setInterval(cut, everyMs);
  onTestFinished(() => {
    clearInterval(timer);
    cut();
    relay.close();
  });
  return path;
}
