import { delayed } from "../../conformance/networks/pieces/filters.js";
import { Site } from "../../conformance/networks/pieces/site.js";
import { type Link, onLoopback, type Shape, tcpRelay } from "../../conformance/networks/pieces/tcp-relay.js";
import { Bottleneck } from "./bottleneck.js";

export interface PathOptions {
  readonly roundTripMs: number;
  /** In each direction, for all connections together. By default there is no limit. */
  readonly bitsPerSecond?: number;
}

export interface Path {
  readonly url: string;
  /** Resets every connection. */
  reset(): void;
  /** From now on passes nothing, on old connections or new. */
  silence(): void;
  close(): Promise<void>;
}

/** A link asks for its filters in the same order each time, so each direction always gets the same bottleneck. */
function narrow(bitsPerSecond: number): Shape {
  const directions = [new Bottleneck(bitsPerSecond), new Bottleneck(bitsPerSecond)];
  return () => {
    const left = [...directions];
    return () => (left.shift() as Bottleneck).filter();
  };
}

/** Puts a TCP relay in front of the loopback server at `target`. It runs in the harness's process. */
export async function openPath(target: string, { roundTripMs, bitsPerSecond }: PathOptions): Promise<Path> {
  const url = new URL(target);
  const site = new Site({ upstream: new URL(target) });
  const links: Link[] = [];
  let silent = false;
  const distance: Shape = (link) => {
    links.push(link);
    // The link joins its sockets after this returns, which would undo the silence.
    if (silent) queueMicrotask(() => link.silence());
    if (roundTripMs === 0) return undefined;
    // Loopback connects at once. On a real path the first bytes leave a round trip later.
    link.server.cork();
    link.after(1.5 * roundTripMs, () => link.server.uncork());
    return () => delayed(roundTripMs / 2);
  };
  for (const shape of bitsPerSecond ? [distance, narrow(bitsPerSecond)] : [distance]) {
    url.port = String(await site.listen(tcpRelay(site, onLoopback(Number(url.port)), shape)));
  }
  return {
    url: url.href,
    reset() {
      for (const link of links.splice(0)) link.reset();
    },
    silence() {
      silent = true;
      for (const link of links) link.silence();
    },
    close: () => site.close(),
  };
}
