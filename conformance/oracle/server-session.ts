import { PeerClient } from "../peer/client.js";
import { carrierOf, type Route, routesOf } from "../peer/routes.js";
import type { PeerSession } from "../peer/session.js";
import type { Wishes } from "../peer/terms.js";
import { Watch } from "../watch.js";
import type { ServerStage } from "./play.js";

export interface ServerSessionOptions extends Wishes {
  /** The route to start on. By default, the best. */
  readonly route?: Route;
}

/** A live session between the peer and a server under test. */
export interface ServerSession {
  readonly stage: ServerStage;
  readonly peer: PeerSession;
  readonly watch: Watch;
}

/** Opens a session, runs `use`, and closes it. */
export async function withServer<T>(
  stage: ServerStage,
  options: ServerSessionOptions,
  use: (session: ServerSession) => Promise<T>,
): Promise<T> {
  const { adapter, endpoint, tally } = stage;
  const watch = new Watch(stage.patienceMs);
  const all = routesOf(stage.carriers);
  const first = options.route ? all.indexOf(options.route) : 0;
  const routes = [...all.slice(first), ...all.slice(0, first)];
  const client = await PeerClient.open({ slow: stage.slow, ...options, endpoint, watch, routes }).catch(
    (error) => {
      throw adapter?.failure ?? error;
    },
  );
  tally.sessions++;
  try {
    if (adapter) {
      adapter.transcript = watch.transcript;
      adapter.listener = { report: () => {}, fail: (error) => watch.fail(error) };
    }
    const result = await use({ stage, peer: client.session, watch });
    watch.throwIfFailed();
    return result;
  } catch (error) {
    throw watch.explain(error);
  } finally {
    tally.faults += client.session.faults.struck;
    for (const route of client.carried) {
      tally.carriers.add(carrierOf(route));
    }
    await client.close();
    // Tells an adapter that is stuck or gone from a server that broke a rule.
    await adapter?.ask({ case: "sync", value: {} });
  }
}
