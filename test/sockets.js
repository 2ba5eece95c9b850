import { once } from "node:events";
import { connect } from "node:net";
import { onTestFinished } from "vitest";

/** Listens for the length of the test, and gives the address. */
export async function listen(server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

export const reach = (url) => connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
