import { X509Certificate } from "node:crypto";
import { lookup } from "node:dns/promises";
import { connect as connectHttp2 } from "node:http2";
import { isIP } from "node:net";
import type { Duplex } from "node:stream";
import { rootCertificates, type TLSSocket } from "node:tls";
import type { Connector } from "../client/network/connector.js";
import { chainOf, partyName } from "../client/network/trust.js";
import { authority } from "../client/network/tunnel.js";
import { asTowlineError } from "../session/errors.js";
import { type Check, fail, ms, pass, skip, warn } from "./check.js";

const SETTINGS_TIMEOUT_MS = 2500;

/** Which check a failure to make the TLS connection belongs to. */
const CERTIFICATE_CODES = ["untrusted_certificate", "expired_certificate", "wrong_certificate_name"];

function routeCheck({ route: { proxy, reason } }: Connector): Check {
  if (!proxy) return pass("proxy", `none, because ${reason}`, { data: { proxy: null, reason } });
  const message = `${proxy.label}${proxy.credentials ? " with a password" : ""}, because ${reason}`;
  return pass("proxy", message, {
    code: proxy.credentials ? "proxy_password" : "proxy",
    data: { proxy: proxy.label, reason },
  });
}

async function dnsCheck({ route: { proxy }, target, hosted }: Connector): Promise<Check> {
  if (hosted) return skip("dns", `the host's dial resolves ${target.host}`);
  const { host } = proxy ?? target;
  const rest = proxy ? `; the proxy resolves ${target.host}` : "";
  if (isIP(host)) return pass("dns", `${host} needs no look-up${rest}`);
  try {
    const addresses = (await lookup(host, { all: true })).map(({ address }) => address);
    return pass("dns", `${host} is ${addresses.join(", ")}${rest}`, { data: { addresses } });
  } catch (error) {
    const message = `the name ${host} does not resolve (${(error as NodeJS.ErrnoException).code})`;
    return fail("dns", { code: proxy ? "proxy_unreachable" : "name_not_resolved", message });
  }
}

async function connectCheck(id: string, what: string, open: () => Promise<Duplex>): Promise<Check> {
  const startedAt = performance.now();
  try {
    (await open()).destroy();
    const tookMs = performance.now() - startedAt;
    return pass(id, `${what} in ${ms(tookMs)}`, { data: { ms: tookMs } });
  } catch (error) {
    return layerFailure(id, error);
  }
}

/** A reset may be bad luck, so it does not stop the layers above from being tried. */
function layerFailure(id: string, thrown: unknown): Check {
  const error = asTowlineError(thrown, "internal");
  if (error.code === "connection_lost") return warn(id, "resets", error.message);
  if (error.httpStatus === 429) return warn(id, "connection_limit", error.message);
  return fail(CERTIFICATE_CODES.includes(error.code) ? "certificate" : id, error);
}

function tlsCheck(socket: TLSSocket): Check {
  const data = { version: socket.getProtocol(), cipher: socket.getCipher().standardName };
  return pass("tls", `${data.version} with ${data.cipher}`, {
    data,
    ...(data.version === "TLSv1.2" && { code: "tls_1_2" }),
  });
}

function chainCheck(socket: TLSSocket): Check {
  const certificates = chainOf(socket.getPeerCertificate(true));
  const chain = certificates.map(({ subject, issuer, valid_to, fingerprint256 }) => ({
    subject: partyName(subject),
    issuer: partyName(issuer),
    expires: valid_to,
    sha256: fingerprint256,
  }));
  const path = [chain[0]?.subject, ...new Set(chain.map(({ issuer }) => issuer))].join(" <- ");
  const top = certificates.at(-1);
  const last = top && new X509Certificate(top.raw);
  // Names can be copied, so only a signature shows that a root is a public one.
  const isPublic = rootCertificates.some((pem) => {
    const root = new X509Certificate(pem);
    return last?.issuer === root.subject && last.verify(root.publicKey);
  });
  if (isPublic) return pass("certificate", `${path}, a public root`, { data: { chain, resigned: false } });
  const message = `${path}, a private root: a proxy re-signs the traffic and can read it, unless that root is the server's own`;
  return pass("certificate", message, { code: "inspection", data: { chain, resigned: true } });
}

function alpnCheck({ alpnProtocol }: TLSSocket): Check {
  const data = { protocol: alpnProtocol || null };
  if (alpnProtocol === "h2") return pass("alpn", "h2", { data });
  return warn("alpn", "no_http2", `${alpnProtocol || "nothing"} was chosen, not h2`, data);
}

/** Whether the other end really speaks HTTP/2, which its first frame shows. */
function http2Check(url: URL, socket: Duplex): Promise<Check> {
  const session = connectHttp2(url.origin, { createConnection: () => socket });
  let timer: NodeJS.Timeout | undefined;
  return new Promise<Check>((resolve) => {
    const refused = (): void => resolve(warn("http2", "no_http2", "the other end does not speak HTTP/2"));
    timer = setTimeout(
      resolve,
      SETTINGS_TIMEOUT_MS,
      warn("http2", "http2_stalls", "the connection is made, and then no data flows"),
    );
    session.on("error", refused).on("close", refused);
    session.on("remoteSettings", ({ maxConcurrentStreams: streams = Infinity }) =>
      resolve(
        streams < 6
          ? pass("http2", `spoken, with ${streams} at a time as the limit on streams`, {
              code: "connection_limit",
            })
          : pass("http2", "spoken"),
      ),
    );
  }).finally(() => {
    clearTimeout(timer);
    session.destroy();
  });
}

/** The layers below Towline, lowest first. They need no token, and any HTTP origin will do. */
export async function* layerChecks(url: URL, connector: Connector): AsyncGenerator<Check> {
  const { route, target } = connector;
  const { proxy } = route;
  yield routeCheck(connector);
  yield await dnsCheck(connector);
  const reach = proxy ? () => connector.connectToProxy(proxy) : () => connector.connectBare();
  yield await connectCheck("tcp", `connected to ${authority(proxy ?? target)}`, reach);
  if (proxy) {
    const tunnel = await connectCheck("connect", `a tunnel to ${authority(target)} opened`, () =>
      connector.connectBare(),
    );
    // Plain HTTP can be forwarded without a tunnel.
    if (tunnel.code === "proxy_refused" && !connector.secure)
      return yield warn("connect", "no_http2", tunnel.message);
    yield tunnel;
  }
  let socket: Duplex;
  try {
    socket = await connector.connect(["h2", "http/1.1"]);
  } catch (error) {
    return yield layerFailure(connector.secure ? "tls" : "tcp", error);
  }
  if (!connector.secure) yield skip("tls", "the URL is http:, so nothing is encrypted");
  else yield* [tlsCheck, chainCheck, alpnCheck].map((check) => check(socket as TLSSocket));
  if (connector.secure && (socket as TLSSocket).alpnProtocol !== "h2") socket.destroy();
  else yield await http2Check(url, socket);
}
