import { setImmediate } from "node:timers/promises";
import { findNetwork } from "../catalog.js";
import { MissingProgramError, type NetworkOptions, type RunningNetwork } from "../network.js";
import { type Call, call, type Entry, echo, Inbox, type Result, type Version } from "./client.js";
import { type Origin, type OriginKind, startOrigin, type Visit } from "./origin.js";

/** What these functions need of vitest's test context. */
export interface TestContext {
  onTestFinished(cleanup: () => void | Promise<void>): void;
  skip(note: string): void;
}

export interface Scene {
  readonly origin: Origin;
  readonly path: RunningNetwork;
}

export interface SceneOptions extends Pick<NetworkOptions, "seed" | "port"> {
  readonly origin?: OriginKind;
  readonly basePath?: string;
}

/** Starts a network before a fresh origin, for one test. Outside CI a missing program skips the test. */
export async function stage(context: TestContext, name: string, options: SceneOptions = {}): Promise<Scene> {
  const network = findNetwork(name);
  if (!network) {
    throw new Error(`no network is named ${name}`);
  }
  const origin = await startOrigin(options.origin);
  context.onTestFinished(() => origin.close());
  const upstream = new URL(options.basePath ?? "/", origin.url);
  const path = await network
    .start({ ...options, upstream, upstreamCa: origin.ca })
    .catch((error: unknown) => {
      if (error instanceof MissingProgramError && process.env.CI !== "true") {
        context.skip(error.message);
      }
      throw error;
    });
  context.onTestFinished(() => path.close());
  return { origin, path };
}

/** Both ends of a request whose reply the test writes. */
export interface Stream {
  readonly client: Call;
  readonly server: Visit;
}

/** Sends a whole request, and has the origin begin an event stream, asking proxies not to buffer it. */
export async function openStream(
  { origin, path }: Scene,
  version: Version,
  headers: Record<string, string> = { "x-accel-buffering": "no" },
): Promise<Stream> {
  const client = await call(path, version, "/stream");
  client.upload.end("hello");
  const server = await origin.nextVisit();
  server.request.resume();
  server.response.writeHead(200, { "content-type": "text/event-stream", ...headers });
  return { client, server };
}

/** Resolves once three events have each arrived before the next was written. */
export async function streamEvents(scene: Scene, padding = ""): Promise<void> {
  const { client, server } = await openStream(scene, "1.1");
  for (const event of ["data: 1\n\n", "data: 2\n\n", "data: 3\n\n"]) {
    server.response.write(padding + event);
    await client.inbox.waitFor(event);
  }
  server.response.end();
  await client.outcome;
}

/** Resolves once three messages have gone there and back on one HTTP/2 stream, which is left open. */
export async function converse({ origin, path }: Scene, padding = ""): Promise<Stream> {
  const client = await call(path, "2", "/duplex");
  client.upload.write("ping 1");
  const refused = client.outcome.then(() =>
    Promise.reject(new Error("the stream ended before the origin saw it")),
  );
  const server = await Promise.race([origin.nextVisit(), refused]);
  const heard = new Inbox().watch(server.request);
  server.response.writeHead(200, { "content-type": "application/grpc" });
  for (const round of [1, 2, 3]) {
    await heard.waitFor(`ping ${round}`);
    server.response.write(`${padding}pong ${round}`);
    await client.inbox.waitFor(`pong ${round}`);
    client.upload.write(`ping ${round + 1}`);
  }
  return { client, server };
}

/** A barrier: what the path was going to pass on promptly has arrived once a later request has come back. */
export async function roundTrip(path: Entry): Promise<void> {
  const { text } = await echo(path, "barrier");
  if (text !== "barrier") {
    throw new Error(`the barrier came back as ${JSON.stringify(text)}`);
  }
}

/** Echoes numbered bodies, one at a time, until the path's passing fault strikes. Resolves to that one. */
export async function untilFault(path: RunningNetwork): Promise<{ body: string; result: Promise<Result> }> {
  for (let turn = 1; turn <= 7; turn++) {
    const body = `request ${turn}`.padEnd(20, ".");
    const result = echo(path, body);
    while ((await path.record()).length < turn) {
      await setImmediate();
    }
    if (path.faultCount() > 0) {
      return { body, result };
    }
    if ((await result).text !== body) {
      throw new Error(`${body} was harmed by a fault that the path did not count`);
    }
  }
  throw new Error("no fault struck");
}
