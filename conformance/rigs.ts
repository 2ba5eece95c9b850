import { randomUUID } from "node:crypto";
import { Role as AdapterRole } from "../gen/towline/conformance/v1/adapter_pb.js";
import { Adapter, type AdapterCommand } from "./adapter/adapter.js";
import type { Check } from "./checks/check.js";
import { clientChecks } from "./checks/client-checks.js";
import { noConnection } from "./checks/no-connection.js";
import { serverChecks } from "./checks/server-checks.js";
import type { Network, RunningNetwork } from "./networks/network.js";
import type { ClientStage, ServerStage, Stage } from "./oracle/play.js";
import { openSession } from "./peer/client.js";
import { PeerServer } from "./peer/server.js";
import { openTunnel } from "./peer/tunnel.js";
import { carrierNames, type Role } from "./peer/wire.js";
import type { Subject } from "./reports/report.js";
import { conceal, redact } from "./secrets.js";
import { HarnessError, quote } from "./watch.js";

export const CHECKS = { client: [...clientChecks, noConnection], server: serverChecks };

/** These networks test what a client does about HTTP, and the suite's own client does none of it. */
const FOR_CLIENTS = ["redirect", "cookie-gate", "rewrite-content-type"];

/** What an adapter can declare. A misspelt name would make its checks "not applicable", and the run a pass. */
const EXCHANGES = "document completion task tool diffs pipe suggestion surrogates tokens spare".split(" ");

/** An adapter's command line, or a server that is already running. */
export type Target = AdapterCommand | { readonly url: string; readonly token: string };

export type Entrance = Pick<RunningNetwork, "url" | "ca" | "proxy">;

/** Takes what has to be undone when the run, or its time on one network, is over. */
export type Defer = (cleanUp: () => unknown) => void;

/** A subject that has been started, together with the suite's end of the line. */
export interface Rig<S extends Stage> {
  readonly subject: Subject;
  readonly checks: readonly Check<S>[];
  readonly adapter: Adapter | undefined;
  /** The server, whichever side it is on. Networks go in front of it. */
  readonly upstream: URL;
  /** Why nothing can be learnt about this role on a network, if that is so. */
  pointless(network: Network): string | undefined;
  /** Gets ready to go through a network, and gives the maker of its stages. */
  enter(entrance: Entrance, defer: Defer): Promise<(stage: Stage) => S>;
}

export async function rigClient(target: Target, patienceMs: number, defer: Defer): Promise<Rig<ClientStage>> {
  if ("url" in target) {
    throw new HarnessError("A client cannot be tested by URL");
  }
  const { adapter, subject } = await greet(target, "client", patienceMs, defer);
  const server = new PeerServer();
  defer(() => server.close());
  return {
    subject,
    checks: CHECKS.client,
    adapter,
    upstream: await server.listen(),
    pointless: () => undefined,
    enter: async (entrance) => (stage) => ({ ...stage, adapter, server, entrance }),
  };
}

export async function rigServer(target: Target, patienceMs: number, defer: Defer): Promise<Rig<ServerStage>> {
  const { adapter, subject, url, token } = await ("url" in target
    ? discover(target, patienceMs)
    : serve(target, patienceMs, defer));
  return {
    subject,
    checks: CHECKS.server,
    adapter,
    upstream: new URL(url),
    pointless: ({ name, failure }) =>
      failure || FOR_CLIENTS.includes(name)
        ? `${name} tests only clients, so name another network`
        : undefined,
    async enter({ url, ca, proxy }, deferHere) {
      const tunnel = proxy ? await openTunnel(new URL(proxy), new URL(url), ca) : undefined;
      deferHere(() => tunnel?.close());
      return (stage) => ({ ...stage, adapter, endpoint: { url, token, ca, tunnelPort: tunnel?.port } });
    },
  };
}

async function greet(command: AdapterCommand, role: Role, patienceMs: number, defer: Defer) {
  const adapter = await Adapter.start(command, patienceMs);
  defer(() => adapter.close());
  const hello = await adapter.hello();
  if (hello.role !== (role === "client" ? AdapterRole.CLIENT : AdapterRole.SERVER)) {
    throw new HarnessError(`The adapter's hello does not give its role as ROLE_${role.toUpperCase()}`);
  }
  const subject = {
    name: quote(redact(hello.name)),
    carriers: carrierNames(hello.carriers),
    exchanges: declared(hello.exchanges),
  };
  const unknown = subject.exchanges.find((name) => !EXCHANGES.includes(name));
  if (unknown !== undefined) {
    throw new HarnessError(
      `The adapter's hello declares ${quote(unknown)}, which is none of ${EXCHANGES.join(", ")}`,
    );
  }
  if (subject.carriers.length === 0) {
    throw new HarnessError("The adapter's hello declares no carrier");
  }
  return { adapter, subject };
}

async function serve(command: AdapterCommand, patienceMs: number, defer: Defer) {
  const { adapter, subject } = await greet(command, "server", patienceMs, defer);
  const token = randomUUID();
  const { url } = await adapter.ask({ case: "serve", value: { token } });
  if (!/^http:/.test(url) || !URL.canParse(url)) {
    throw new HarnessError(`The adapter answered "serve" with ${quote(url)}, which is not an http URL`);
  }
  return { adapter, subject, url, token };
}

/** A server without an adapter declares itself in its reply to `Open`. */
async function discover({ url, token }: { url: string; token: string }, patienceMs: number) {
  conceal(token);
  const { response } = await openSession({ url, token }, {}, patienceMs);
  const subject = {
    name: `at ${url}`,
    carriers: carrierNames(response.carriers),
    exchanges: declared(response.kinds),
  };
  return { adapter: undefined, subject, url, token };
}

function declared(exchanges: readonly string[]): string[] {
  return exchanges.slice(0, 32).map((name) => redact(name).slice(0, 128));
}
