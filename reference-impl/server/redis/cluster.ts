import { randomBytes } from "node:crypto";
import { messageOf, TowlineError } from "../../session/errors.js";
import type { Cluster, ClusterListener } from "../relay/cluster.js";
import { RedisConnection, type RedisOptions } from "./connection.js";

const RENEWALS_PER_LEASE = 5;
/** How long the mark of a node that has left stays. After that, having no lease says the same. */
const LEFT_MS = 60_000;
const LEAVE_TIMEOUT_MS = 1000;

export interface ClusterOptions extends RedisOptions {
  /** How long after its last sign of life a node's sessions are lost. The same on every node. The default is 5,000. */
  readonly leaseMs?: number;
}

/** Each node listens on a channel of its own, and keeps a key alive as its lease (NOD-3, NOD-4). */
class RedisCluster implements Cluster {
  readonly node = randomBytes(12).toString("base64url");
  readonly #prefix: string;
  readonly #leaseMs: number;
  #redis: RedisConnection | undefined;
  #listener: ClusterListener | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** When the latest renewal that succeeded was sent. */
  #renewedAt = -Infinity;
  /** Since when our own renewals have all gone through, which shows that other nodes' could have too. */
  #steadySince = Infinity;

  constructor({ prefix = "towline:", leaseMs = 5000 }: ClusterOptions) {
    this.#prefix = prefix;
    this.#leaseMs = leaseMs;
  }

  get connected(): boolean {
    return this.#redis?.connected ?? false;
  }

  async join(url: string, options: ClusterOptions): Promise<void> {
    const redis = await RedisConnection.open(url, options, {
      subscription: {
        channel: `${this.#prefix}node:${this.node}`,
        receive: (bytes) => this.#listener?.receive(bytes),
      },
      ready: () => void this.#renew().catch(() => {}),
      broken: () => {
        this.#steadySince = Infinity;
        this.#listener?.broken();
      },
    });
    this.#redis = redis;
    try {
      await this.#renew();
      // Nobody else listens on this channel, so this only shows that the account may publish.
      await redis.send(["PUBLISH", `${this.#prefix}node:`, ""]);
      const uptime = Number((await redis.info("server")).get("uptime_in_seconds") ?? 0);
      this.#steadySince = performance.now() - 1000 * Math.max(uptime - 1, 0);
    } catch (cause) {
      redis.close();
      throw new TowlineError("unavailable", `Redis at ${redis.address} cannot be used: ${messageOf(cause)}`, {
        cause,
      });
    }
    this.#timer = setInterval(
      () => this.#renew().catch(() => {}),
      this.#leaseMs / RENEWALS_PER_LEASE,
    ).unref();
  }

  listen(listener: ClusterListener): void {
    if (this.#listener)
      throw new TowlineError("invalid_argument", "each server has to join the cluster itself");
    this.#listener = listener;
  }

  async send(node: string, packet: Uint8Array): Promise<boolean> {
    const bytes = Buffer.from(packet.buffer, packet.byteOffset, packet.length);
    const heard = await this.#redis
      ?.send<number>(["PUBLISH", `${this.#prefix}node:${node}`, bytes])
      .catch(() => 0);
    return Boolean(heard);
  }

  /** A lease that is missing after Redis restarted or stalled proves nothing, until its node has had time to renew it. */
  async isGone(node: string): Promise<boolean> {
    const askedAt = performance.now();
    const lease = await this.#redis?.send<string | null>(["GET", this.#lease(node)]).catch(() => undefined);
    if (lease !== null) return lease === "left";
    return askedAt - this.#steadySince >= this.#leaseMs && !this.#overdue();
  }

  async leave(): Promise<void> {
    const redis = this.#redis;
    this.#redis = undefined;
    clearInterval(this.#timer);
    const timer = setTimeout(() => redis?.close(), LEAVE_TIMEOUT_MS);
    await redis?.send(["SET", this.#lease(this.node), "left", "PX", String(LEFT_MS)]).catch(() => {});
    clearTimeout(timer);
    redis?.close();
  }

  #lease(node: string): string {
    return `${this.#prefix}lease:${node}`;
  }

  #overdue(): boolean {
    return performance.now() - this.#renewedAt > this.#leaseMs / 2;
  }

  async #renew(): Promise<void> {
    if (!this.#redis) return;
    const sentAt = performance.now();
    const former = await this.#redis.send([
      "SET",
      this.#lease(this.node),
      "live",
      "PX",
      String(this.#leaseMs),
      "GET",
    ]);
    if (former === null || this.#overdue() || this.#steadySince === Infinity)
      this.#steadySince = performance.now();
    this.#renewedAt = sentAt;
  }
}

/** Joins the nodes that share this Redis or Valkey. Give the result to `createServer`, which leaves when it closes. */
export async function joinCluster(url: string, options: ClusterOptions = {}): Promise<Cluster> {
  const cluster = new RedisCluster(options);
  await cluster.join(url, options);
  return cluster;
}
