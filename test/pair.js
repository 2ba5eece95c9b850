import { onTestFinished } from "vitest";
import { connect } from "../reference-impl/client/index.js";
import { createServer, sharedToken } from "../reference-impl/server/index.js";

export const TOKEN = "secret-token";
export const CARRIERS = ["duplex", "sse", "poll"];

/** A promise with its `resolve` on it. */
export function barrier() {
  let resolve;
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return Object.assign(promise, { resolve });
}

/** A list that tests can wait on. `until` resolves to the first item, past or future, that passes the test. */
export function journal() {
  const items = [];
  let changed = barrier();
  return {
    items,
    add(item) {
      items.push(item);
      changed.resolve();
      changed = barrier();
    },
    async until(passes) {
      while (!items.some(passes)) await changed;
      return items.find(passes);
    },
  };
}

export async function startServer(options = {}, listen = {}) {
  const server = createServer({ authenticate: sharedToken(TOKEN), ...options });
  onTestFinished(() => server.close());
  return { server, ...(await server.listen(listen)) };
}

export async function startClient(url, options = {}) {
  const states = journal();
  const client = await connect(url, { token: TOKEN, onState: states.add, ...options });
  onTestFinished(() => client.close());
  return { client, states };
}

/** A reference server and a client of it, which end with the test. */
export async function pair(serverOptions, clientOptions) {
  const started = await startServer(serverOptions);
  return { ...started, ...(await startClient(started.url, clientOptions)) };
}
