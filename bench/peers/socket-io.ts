import { Agent } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { Server } from "socket.io";
import { io } from "socket.io-client";
import { httpServer, listenOn, overLine, type Receive, type Send } from "./line.js";
import type { Peer } from "./peer.js";

interface Emitter {
  emit(event: "m", kind: number, id: number, text: string): unknown;
  on(event: "m", listener: (kind: number, id: number, text: string) => void): unknown;
}

/** Socket.IO has no way to ask a sender to wait. */
function sender(socket: Emitter): Send {
  return ({ kind, id, text }) => void socket.emit("m", kind, id, text);
}

function listenTo(socket: Emitter, receive: Receive): void {
  socket.on("m", (kind, id, text) => receive({ kind, id, text }));
}

export function socketIo(transport: "websocket" | "polling"): Peer {
  return overLine({
    listen(accept, tls) {
      const http = httpServer(tls);
      const server = new Server(http, { connectionStateRecovery: {}, maxHttpBufferSize: 16 << 20 });
      server.on("connection", (socket) => listenTo(socket, accept(sender(socket))));
      return listenOn(http, tls);
    },
    async dial(url, receive) {
      // A browser reuses its connections. In Node, polling makes one a request unless it is given an agent.
      const agent = new (url.startsWith("https:") ? SecureAgent : Agent)({ keepAlive: true });
      const pool: object = transport === "polling" ? { agent } : {};
      const socket = io(url, { transports: [transport], forceNew: true, ...pool });
      listenTo(socket, receive);
      await new Promise<void>((resolve, reject) =>
        socket.once("connect", resolve).once("connect_error", reject),
      );
      return { send: sender(socket), close: () => socket.close() };
    },
  });
}
