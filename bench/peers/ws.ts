import { once } from "node:events";
import { WebSocket, WebSocketServer } from "ws";
import { httpServer, listenOn, overLine, type Receive, type Send } from "./line.js";

const HIGH_WATER = 1 << 20;

function sender(socket: WebSocket): Send {
  return (message) => {
    const data = JSON.stringify(message);
    if (socket.bufferedAmount < HIGH_WATER) return void socket.send(data);
    return new Promise((resolve) => socket.send(data, resolve));
  };
}

function listenTo(socket: WebSocket, receive: Receive): void {
  socket.on("message", (data) => receive(JSON.parse(data.toString()))).on("error", () => {});
}

export const ws = overLine({
  listen(accept, tls) {
    const server = httpServer(tls);
    new WebSocketServer({ server }).on("connection", (socket) => listenTo(socket, accept(sender(socket))));
    return listenOn(server, tls);
  },
  async dial(url, receive) {
    const socket = new WebSocket(url);
    listenTo(socket, receive);
    await once(socket, "open");
    return { send: sender(socket), close: () => socket.terminate() };
  },
});
