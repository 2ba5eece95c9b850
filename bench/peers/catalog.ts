import type { Peer } from "./peer.js";

const towline = () => import("./towline.js");

/** Loaded on demand, so that a process holds one library only. */
const PEERS = {
  towline: async () => (await towline()).byCompletion(),
  "towline-duplex": async () => (await towline()).byCompletion("duplex"),
  "towline-sse": async () => (await towline()).byCompletion("sse"),
  "towline-poll": async () => (await towline()).byCompletion("poll"),
  "towline-task": async () => (await towline()).byTask,
  "towline-channel": async () => (await towline()).byChannel,
  "connect-node": async () => (await import("./connect-node.js")).connectNode,
  "grpc-js": async () => (await import("./grpc-js.js")).grpcJs,
  "socket.io": async () => (await import("./socket-io.js")).socketIo("websocket"),
  "socket.io-polling": async () => (await import("./socket-io.js")).socketIo("polling"),
  ws: async () => (await import("./ws.js")).ws,
  "bare-sse": async () => (await import("./bare-sse.js")).bareSse,
  mcp: async () => (await import("./mcp.js")).mcp,
} satisfies Record<string, () => Promise<Peer>>;

export type PeerName = keyof typeof PEERS;

export const CARRIERS = ["towline-duplex", "towline-sse", "towline-poll"] as const;
export const OTHERS = (Object.keys(PEERS) as PeerName[]).filter((name) => !isTowline(name));
export const EVERY_PEER: readonly PeerName[] = [...CARRIERS, ...OTHERS];
/** Those that the longer workloads run unless asked for others. */
export const MAIN_PEERS: readonly PeerName[] = [
  "towline-duplex",
  "connect-node",
  "grpc-js",
  "socket.io",
  "ws",
  "bare-sse",
];

export function isTowline(name: string): boolean {
  return name.startsWith("towline");
}

export function loadPeer(name: PeerName): Promise<Peer> {
  return PEERS[name]();
}
