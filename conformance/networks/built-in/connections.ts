import { createServer } from "node:net";
import { closedPort } from "../pieces/closed-port.js";
import { defineNetwork, type Entrance, EVERY_CARRIER } from "../pieces/define-network.js";
import { delayed, paced, watched } from "../pieces/filters.js";
import { strikingPath, tcpPath } from "../pieces/paths.js";
import { LOOPBACK, type Site } from "../pieces/site.js";
import { type Link, reset } from "../pieces/tcp-relay.js";

const IDLE_MS = 1000;
const POOL_LIFE_MS = 1500;
const FREEZE = { firstAfterMs: 500, lastsMs: 1500, thenRunsMs: 2000 };
const ONE_WAY_MS = 100;
const BYTES_PER_MS = 131;
const CONNECTION_LIMIT = 4;

function strike(site: Site, link: Link, how: "reset" | "silence"): void {
  if (link.live) {
    site.faultCount++;
    link[how]();
  }
}

function idlePath(site: Site, how: "reset" | "silence"): Promise<Entrance> {
  return tcpPath(site, (link) => {
    const timer = link.after(IDLE_MS, () => strike(site, link, how));
    return () => watched(() => timer.refresh());
  });
}

function deadPoolPath(site: Site): Promise<Entrance> {
  const pool: Link[] = [];
  const silenceAll = () => {
    for (const link of pool.splice(0)) {
      strike(site, link, "silence");
    }
  };
  return tcpPath(site, (link) => {
    // The period starts with the first new connection, so a client that recovers gets all of it.
    if (pool.push(link) === 1) {
      setTimeout(silenceAll, POOL_LIFE_MS).unref();
    }
    return undefined;
  });
}

function freezingPath(site: Site): Promise<Entrance> {
  let freezeAt: number | undefined;
  let thawAt = 0;
  const waitMs = () => {
    const now = performance.now();
    freezeAt ??= now + FREEZE.firstAfterMs;
    if (now >= freezeAt) {
      site.faultCount++;
      thawAt = now + FREEZE.lastsMs;
      freezeAt = thawAt + FREEZE.thenRunsMs;
    }
    return thawAt - now;
  };
  return tcpPath(site, () => () => paced(waitMs));
}

function limitedPath(site: Site): Promise<Entrance> {
  // In order of last use.
  const links = new Set<Link>();
  return tcpPath(site, (link) => {
    const [idlest] = links;
    if (idlest && links.size >= CONNECTION_LIMIT) {
      links.delete(idlest);
      strike(site, idlest, "reset");
    }
    links.add(link);
    link.client.once("close", () => links.delete(link));
    return () => watched(() => links.delete(link) && links.add(link));
  });
}

export const connectionNetworks = [
  defineNetwork({
    name: "cut-timed",
    description: "Resets each connection after 200 to 600 ms",
    carriers: EVERY_CARRIER,
    trait: "resets",
    build: (site) =>
      tcpPath(site, (link) => void link.after(site.draw(200, 600), () => strike(site, link, "reset"))),
  }),
  defineNetwork({
    name: "half-close",
    description: "Like cut, but only on the client's side: the server still holds the old connection",
    carriers: EVERY_CARRIER,
    trait: "resets",
    build: (site) =>
      strikingPath(site, [1024, 6144], (link) => {
        link.silence();
        reset(link.client);
      }),
  }),
  defineNetwork({
    name: "black-hole",
    description: "Drops all of a connection's traffic after a seeded number of bytes, with no FIN or RST",
    carriers: EVERY_CARRIER,
    trait: "black_hole",
    build: (site) => strikingPath(site, [2048, 8192], (link) => link.silence()),
  }),
  defineNetwork({
    name: "dead-pool",
    description: "Silences every open connection at once, 1.5 s after the first, as waking from sleep does",
    carriers: EVERY_CARRIER,
    trait: "black_hole",
    build: deadPoolPath,
  }),
  defineNetwork({
    name: "idle-cut",
    description: "Resets a connection that has been idle for 1 s",
    carriers: EVERY_CARRIER,
    trait: "idle_cut",
    build: (site) => idlePath(site, "reset"),
  }),
  defineNetwork({
    name: "idle-drop",
    description: "Silently forgets a connection that has been idle for 1 s, as a NAT does",
    carriers: EVERY_CARRIER,
    trait: "idle_cut",
    build: (site) => idlePath(site, "silence"),
  }),
  defineNetwork({
    name: "freeze",
    description: "Stops all traffic for 1.5 s in every 3.5 s, and loses none",
    carriers: EVERY_CARRIER,
    trait: "stalls",
    build: freezingPath,
  }),
  defineNetwork({
    name: "latency",
    description: "Delays all bytes by 100 ms each way",
    carriers: EVERY_CARRIER,
    trait: "high_latency",
    build: (site) => tcpPath(site, () => () => delayed(ONE_WAY_MS)),
  }),
  defineNetwork({
    name: "throttle",
    description: "Limits each connection to 128 KiB/s each way",
    carriers: EVERY_CARRIER,
    trait: "low_bandwidth",
    build: (site) => tcpPath(site, () => () => paced((bytes) => bytes / BYTES_PER_MS)),
  }),
  defineNetwork({
    name: "connection-limit",
    description: "Allows 4 connections; a fifth resets the one that has been idle longest",
    carriers: EVERY_CARRIER,
    trait: "connection_limit",
    build: limitedPath,
  }),
  defineNetwork({
    name: "refused",
    description: "Refuses every connection",
    failure: "unreachable",
    build: async (site) => ({ url: site.urlAt(`http://${LOOPBACK}:${await closedPort(site)}`) }),
  }),
  defineNetwork({
    name: "no-answer",
    description: "Accepts every connection and never sends a byte",
    failure: "no_answer",
    async build(site) {
      const port = await site.expose(createServer((socket) => socket.resume()));
      return { url: site.urlAt(`http://${LOOPBACK}:${port}`) };
    },
  }),
];
