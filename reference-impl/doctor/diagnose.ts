import type { Carrier, CarrierName } from "../carriers/carrier.js";
import { Service } from "../carriers/http/service.js";
import { baseUrl, type ConnectOptions } from "../client/connect.js";
import type { OpenedSession } from "../client/dialer.js";
import { HttpDialer } from "../client/http-dialer.js";
import { Connector } from "../client/network/connector.js";
import { createTransport } from "../client/network/transport.js";
import { proxyHeaders } from "../client/network/tunnel.js";
import { emptyBatch } from "../session/batch.js";
import { asTowlineError, toStatus } from "../session/errors.js";
import { type Check, type Diagnosis, fail, ms, pass, skip } from "./check.js";
import { exercise } from "./exercise.js";
import { carrierCheck, pathChecks } from "./findings.js";
import { layerChecks } from "./layers.js";
import { type Observed, observe } from "./observer.js";
import { crowdCheck, idleCheck, uploadCheck } from "./probes.js";

/** How long a `Poll` is left waiting, unless the idle cut-off was asked for. */
const HOLD_MS = 2000;
/** Shorter strings are not taken for secrets, as blanking them would spoil the report. */
const MIN_SECRET_LENGTH = 4;
/** This much of a secret's start is taken for the secret. */
const TELLING_LENGTH = 12;
const HIDDEN = "[hidden]";

export interface DiagnoseOptions extends Omit<ConnectOptions, "signal"> {
  /** Also leaves a connection idle for this long, to find a cut-off. Up to the server's resume window. */
  readonly idleMs?: number | undefined;
  /** Called with each check as soon as it is made. */
  readonly onCheck?: (check: Check) => void;
}

/** A quoted message is cut to a length, so it may hold only the start of a long secret. */
function hide(message: string, secret: string): string {
  const [before, ...rest] = message.replaceAll(secret, HIDDEN).split(secret.slice(0, TELLING_LENGTH));
  return [before, ...rest.map((part) => part.replace(/^\S*/, ""))].join(HIDDEN);
}

/** One run of the checks. */
class Examination {
  readonly checks: Check[] = [];
  readonly #url: URL;
  readonly #options: DiagnoseOptions;
  readonly #secrets = new Set<string | undefined>();
  readonly #calls: Observed[] = [];

  constructor(url: URL, options: DiagnoseOptions) {
    this.#url = url;
    this.#options = options;
    for (const value of [...url.searchParams.values(), ...Object.values(options.headers ?? {})])
      this.#secrets.add(value);
  }

  async run(): Promise<void> {
    if (!(await this.#layers())) return;
    const { token, headers } = this.#options;
    const transport = observe(createTransport(this.#url, this.#options), this.#calls);
    const remembered = async (request: { refresh: boolean }): Promise<string> => {
      const value = (typeof token === "function" ? await token(request) : token) ?? "";
      this.#secrets.add(value.trim());
      return value;
    };
    const dialer = new HttpDialer(
      new Service({ url: this.#url, transport, token: remembered, headers }),
      this.#options,
    );
    try {
      await this.#sessions(dialer);
    } catch (thrown) {
      const error = asTowlineError(thrown, "internal");
      const tokenless = error.code === "unauthenticated" && !token;
      const message = tokenless
        ? "the server answers, and the checks above this layer need a token"
        : error.message;
      this.#add(fail("session", { code: error.code, message }));
    } finally {
      dialer.close();
    }
  }

  /** Resolves to whether the layers above can be tried. */
  async #layers(): Promise<boolean> {
    if (this.#options.fetch) return this.#add(skip("proxy", "the host's fetch makes the connections"));
    let connector: Connector;
    try {
      connector = new Connector(this.#url, this.#options);
    } catch (error) {
      return this.#add(fail("proxy", asTowlineError(error, "internal")));
    }
    const { proxy } = connector.route;
    this.#secrets.add(proxy?.credentials?.password);
    this.#secrets.add(proxy && proxyHeaders(proxy)["proxy-authorization"]?.split(" ")[1]);
    try {
      for await (const check of layerChecks(this.#url, connector)) if (!this.#add(check)) return false;
      return true;
    } finally {
      connector.close();
    }
  }

  async #sessions(dialer: HttpDialer): Promise<void> {
    const open = (): Promise<OpenedSession> => dialer.open([], new AbortController().signal);
    const probed = await open();
    const { pathname } = this.#url;
    const under = pathname === "/" ? {} : ({ code: "base_path" } as const);
    this.#add(
      pass(
        "session",
        `opened in ${ms(2 * probed.roundTripMs)}${under.code ? `, under ${pathname}` : ""}`,
        under,
      ),
    );
    const carrierOf = (name: CarrierName): Carrier | undefined =>
      probed.carriers.find((found) => found.name === name);
    const [poll, sse] = [carrierOf("poll"), carrierOf("sse")];
    const sessions = await Promise.all(probed.carriers.map(open));
    const [held, ...exercises] = await Promise.all([
      poll && idleCheck(poll, HOLD_MS),
      ...sessions.map((session, index) => exercise(session, session.carriers[index] as Carrier)),
    ]);
    const evidence = { exercises, calls: [...this.#calls] };
    const http2 = this.checks.findLast(({ id }) => id === "http2" || id === "alpn" || id === "connect")?.code;
    const carriers = exercises.map((seen) => carrierCheck(seen, evidence, http2));
    const best = carriers.find(({ status }) => status === "pass");
    for (const check of carriers) this.#add(best ? check : { ...check, status: "fail" });
    for (const check of pathChecks(evidence)) this.#add(check);
    // A passing fault also ends a waiting request, but at once.
    if (held?.code === "hold_limit" && Number(held.data?.ms) > HOLD_MS / 4) this.#add(held);
    if (best) {
      dialer.dropIdleConnections();
      const crowded =
        sse &&
        carriers.some(({ id, status }) => id === "sse" && status === "pass") &&
        (await crowdCheck(sse));
      if (crowded) this.#add(crowded);
      if (poll)
        this.#add(await uploadCheck(poll, probed.terms.limits.maxBatchBytes, Number(best.data?.roundTripMs)));
      this.#add(await this.#idle(carrierOf(best.id as CarrierName) as Carrier, probed));
    }
    await probed.sayGoodbye({ ...emptyBatch(), close: toStatus(undefined) });
  }

  async #idle(carrier: Carrier, { terms }: OpenedSession): Promise<Check> {
    const { idleMs } = this.#options;
    if (!idleMs) return skip("idle", "the idle cut-off is looked for only on request");
    // The server drops a session that is silent for its resume window, which would look like the path's doing.
    const checked = await idleCheck(carrier, Math.min(idleMs, 0.9 * terms.timers.resumeWindowMs));
    return checked ?? skip("idle", "not measured: the attachment did not start");
  }

  /** Adds a check, less any secret that a server or proxy has quoted. Returns whether it is no failure. */
  #add(check: Check): boolean {
    let { message } = check;
    for (const secret of this.#secrets) {
      if (secret && secret.length >= MIN_SECRET_LENGTH) message = hide(message, secret);
    }
    const safe = { ...check, message };
    this.checks.push(safe);
    this.#options.onCheck?.(safe);
    return check.status !== "fail";
  }
}

/**
 * Says what works between here and the server at `url`, what does not, and what to do about it. It takes a few
 * seconds. The result holds no token, secret or proxy password.
 */
export async function diagnose(url: string | URL, options: DiagnoseOptions = {}): Promise<Diagnosis> {
  const examination = new Examination(baseUrl(url), options);
  await examination.run();
  const { checks } = examination;
  const best = checks.find(({ id, status }) => status === "pass" && ["duplex", "sse", "poll"].includes(id));
  return { ok: best !== undefined, carrier: (best?.id as CarrierName | undefined) ?? null, checks };
}
