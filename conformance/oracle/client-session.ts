import type { Done } from "../../gen/towline/conformance/v1/adapter_pb.js";
import type { AdapterEvent, Verb } from "../adapter/adapter.js";
import type { CarrierName } from "../networks/network.js";
import type { Host, HostOptions } from "../peer/host.js";
import type { PeerSession } from "../peer/session.js";
import { CARRIERS } from "../peer/wire.js";
import { HarnessError, quote, Violation, Watch } from "../watch.js";
import type { ClientStage } from "./play.js";

export interface ClientSessionOptions extends Omit<HostOptions, "watch" | "usable"> {
  readonly pin?: CarrierName;
  /** The rule that a client breaks if it cannot connect. By default, the one on credentials. */
  readonly connectRule?: string;
}

/** The latest numbers given to the adapter's openings, requests and tool calls. None is used twice. */
export const numbers = { opening: 0, request: 0, call: 0 };

/** A live session between a client under test and the peer. */
export interface ClientSession {
  readonly stage: ClientStage;
  readonly host: Host;
  readonly peer: PeerSession;
  readonly watch: Watch;
  /** Hears the adapter's reports. */
  onReport: (event: AdapterEvent) => void;
  /** Sends a command that has to succeed. */
  ask(verb: Verb): Promise<Done>;
}

/** A path may cut `Open` like any other call, and no rule makes a client repeat it unasked. */
const CONNECT_ATTEMPTS = 8;

/** Has the client connect, runs `use`, and leaves the client ready for another session. */
export async function withClient<T>(
  stage: ClientStage,
  options: ClientSessionOptions,
  use: (session: ClientSession) => Promise<T>,
): Promise<T> {
  const { adapter, tally } = stage;
  const watch = new Watch(stage.patienceMs);
  const usable = options.pin ? [options.pin] : stage.carriers;
  const host = stage.server.expect({ slow: stage.slow, ...options, watch, usable });
  tally.sessions++;
  adapter.transcript = watch.transcript;
  try {
    const session: ClientSession = {
      stage,
      host,
      watch,
      peer: await connect(stage, host, options),
      onReport: () => {},
      async ask(verb) {
        // A client that has broken a rule may well refuse the next command. The rule is the news.
        return adapter.ask(verb).finally(() => watch.throwIfFailed());
      },
    };
    adapter.listener = {
      report: (event) => watch.observe(() => session.onReport(event)),
      fail: (error) => watch.fail(error),
    };
    const result = await use(session);
    await session.ask({ case: "sync", value: {} });
    const stray = [...host.carried].find((carrier) => options.pin && carrier !== options.pin);
    if (stray) {
      throw new HarnessError(
        `The adapter was told to use only ${options.pin}, and its client chose ${stray}`,
      );
    }
    return result;
  } catch (error) {
    throw watch.explain(error);
  } finally {
    adapter.listener = undefined;
    tally.faults += host.session?.faults.struck ?? 0;
    for (const carrier of host.carried) {
      tally.carriers.add(carrier);
    }
    if (host.session) {
      host.session.mayClose = true;
      host.session.faults.disarm();
    }
    await adapter.ask({ case: "disconnect", value: {} }).finally(() => host.close());
  }
}

async function connect(stage: ClientStage, host: Host, options: ClientSessionOptions): Promise<PeerSession> {
  const { pin, connectRule } = options;
  const { url, ca, proxy } = stage.entrance;
  const value = { url, ca, proxy, token: host.token, carrier: pin && CARRIERS[pin] };
  for (let attempt = 1; ; attempt++) {
    const { error } = await stage.adapter.attempt({ case: "connect", value });
    host.options.watch.throwIfFailed();
    if (!error && host.session) {
      return host.session;
    }
    if (!error) {
      throw new HarnessError('The adapter answered "connect" before its client had called Open');
    }
    if (attempt === CONNECT_ATTEMPTS) {
      if (!connectRule) throw new HarnessError(`The client could not open a session: ${quote(error)}`);
      throw new Violation(connectRule, "a session, opened with the given token", `the error ${quote(error)}`);
    }
  }
}
