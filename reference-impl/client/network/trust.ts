import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import type { Duplex } from "node:stream";
import {
  connect,
  createSecureContext,
  type DetailedPeerCertificate,
  rootCertificates,
  type SecureContext,
  type TLSSocket,
} from "node:tls";
import { TowlineError } from "../../session/errors.js";

export type Roots = string | Buffer | readonly (string | Buffer)[];

/** A certificate's subject or issuer, as people would name it. */
export function partyName(party: DetailedPeerCertificate["issuer"] | undefined): string {
  return [party?.CN, party?.O].filter(Boolean).join(", ") || "an unnamed party";
}

/** The certificates that a peer showed, leaf first, with any root that we added. */
export function chainOf(leaf: DetailedPeerCertificate | undefined): DetailedPeerCertificate[] {
  const chain: DetailedPeerCertificate[] = [];
  for (let next = leaf; next?.raw && !chain.includes(next); next = next.issuerCertificate) chain.push(next);
  return chain;
}

function explain(
  error: NodeJS.ErrnoException,
  host: string,
  leaf: DetailedPeerCertificate | undefined,
): TowlineError {
  const code = error.code ?? "";
  const fail = (name: TowlineError["code"], message: string): TowlineError =>
    new TowlineError(name, message, { cause: error });
  if (leaf?.raw) {
    const chain = chainOf(leaf);
    const subject = `the certificate for ${host}, issued by "${partyName(chain.at(-1)?.issuer)}",`;
    if (code === "ERR_TLS_CERT_ALTNAME_INVALID") {
      const names = leaf.subjectaltname ?? partyName(leaf.subject);
      return fail(
        "wrong_certificate_name",
        `${subject} is valid only for ${names}: use that name, or have it reissued`,
      );
    }
    if (code === "CERT_HAS_EXPIRED" || code === "CERT_NOT_YET_VALID") {
      const now = Date.now();
      const dated = chain.find((c) => Date.parse(c.valid_to) < now || Date.parse(c.valid_from) > now) ?? leaf;
      const validity = `is valid only from ${dated.valid_from} to ${dated.valid_to}`;
      return fail(
        "expired_certificate",
        `${subject} ${validity}: check this machine's clock, or have it renewed`,
      );
    }
    const remedy =
      "if that is your company's proxy, add its root to the system store, NODE_EXTRA_CA_CERTS or --ca";
    return fail("untrusted_certificate", `${subject} is not trusted (${code}): ${remedy}`);
  }
  if (/UNSUPPORTED_PROTOCOL|ALERT_PROTOCOL_VERSION/.test(code)) {
    return fail(
      "tls_too_old",
      `${host} offers only TLS older than 1.2: have TLS 1.2 or 1.3 switched on there`,
    );
  }
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code)) {
    return fail("tls_failed", `${host} does not speak TLS on that port: check the URL's scheme and port`);
  }
  if (code.includes("NO_APPLICATION_PROTOCOL"))
    return fail("tls_failed", `${host} refused the protocols offered by ALPN`);
  if (code.startsWith("ERR_SSL_"))
    return fail("tls_failed", `the TLS handshake with ${host} failed (${code})`);
  return fail(
    "connection_lost",
    `the connection to ${host} broke during the TLS handshake (${code || error.message})`,
  );
}

/** Whom a client trusts: Node's bundled roots, the system's store, `NODE_EXTRA_CA_CERTS` and the given roots. */
export class Trust {
  /** When the reading of the system's store ended, by `performance.now()`. `Infinity` while it lasts. */
  readUntil = -Infinity;
  readonly #given: (string | Buffer)[];
  /** At first only the roots that cost nothing to load, since reading the system's store can take seconds. */
  #context: SecureContext | undefined;
  #widening: Promise<void> | undefined;

  constructor(roots: Roots | undefined) {
    this.#given = [roots ?? []].flat();
    if (!this.#given.every((pem) => /-----BEGIN (TRUSTED )?CERTIFICATE-----/.test(String(pem)))) {
      throw new TowlineError(
        "invalid_argument",
        "ca has to hold certificates as PEM text, not a path or DER",
      );
    }
  }

  /** Runs TLS on a connection from `dial`, and on a second one if the first shows that every root is needed. */
  async connect(dial: () => Promise<Duplex>, host: string, protocols: string[]): Promise<TLSSocket> {
    this.#context ??= createSecureContext({
      minVersion: "TLSv1.2",
      ca: this.#given.length ? this.#given : undefined,
    });
    const context = this.#context;
    try {
      return await handshake(await dial(), host, protocols, context);
    } catch (error) {
      if ((error as TowlineError).code !== "untrusted_certificate") throw error;
      this.#widening ??= this.#widen();
      await this.#widening;
      if (this.#context === context) throw error;
      return handshake(await dial(), host, protocols, this.#context);
    }
  }

  async #widen(): Promise<void> {
    this.readUntil = Infinity;
    const { systemCertsAsync } = await import("system-ca");
    const extra = process.env.NODE_EXTRA_CA_CERTS;
    // A source that cannot be read adds nothing, and the handshake then says what is missing.
    const sources = await Promise.allSettled([systemCertsAsync(), extra ? readFile(extra, "utf8") : []]);
    const found = sources.flatMap((source) => (source.status === "fulfilled" ? source.value : []));
    const ca = [...new Set([...rootCertificates, ...found]), ...this.#given];
    this.#context = createSecureContext({ minVersion: "TLSv1.2", ca });
    this.readUntil = performance.now();
  }
}

function handshake(
  raw: Duplex,
  host: string,
  protocols: string[],
  secureContext: SecureContext,
): Promise<TLSSocket> {
  return new Promise((resolve, reject) => {
    let leaf: DetailedPeerCertificate | undefined;
    const socket = connect({
      socket: raw,
      host,
      servername: isIP(host) ? undefined : host.replace(/\.$/, ""),
      secureContext,
      ALPNProtocols: protocols,
      // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn it off (SEC-9).
      rejectUnauthorized: true,
    });
    // Ahead of Node's own listener, which destroys the socket, and the certificate with it, if it does not verify.
    socket.prependOnceListener("secure", () => {
      leaf = socket.getPeerCertificate(true);
    });
    socket.once("secureConnect", () => resolve(socket));
    socket.on("error", (error) => reject(explain(error, host, leaf)));
    socket.once("close", () => {
      raw.destroy();
      reject(
        new TowlineError("connection_lost", `the connection to ${host} closed during the TLS handshake`),
      );
    });
  });
}
