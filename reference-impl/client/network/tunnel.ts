import { type IncomingMessage, request } from "node:http";
import { isIPv6, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { retryAfter } from "../../carriers/http/refusal.js";
import { messageOf, TowlineError } from "../../session/errors.js";
import type { ProxyServer } from "./route.js";

export interface Target {
  readonly host: string;
  readonly port: number;
}

export function authority({ host, port }: Target): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

export function proxyHeaders({ credentials }: ProxyServer): Record<string, string> {
  if (!credentials) return {};
  const basic = Buffer.from(`${credentials.user}:${credentials.password}`).toString("base64");
  return { "proxy-authorization": `Basic ${basic}` };
}

/** What a proxy's 407 means for us. */
export function proxyChallenge(proxy: ProxyServer, response: IncomingMessage): TowlineError {
  const challenges = (response.headers["proxy-authenticate"] ?? "").replace(/"[^"]*"/g, "").split(",");
  const schemes = challenges.flatMap((challenge) => /^\s*([\w-]+)(\s|$)/.exec(challenge)?.[1] ?? []);
  if (schemes.length > 0 && !schemes.some((scheme) => scheme.toLowerCase() === "basic")) {
    const remedy =
      "use a local relay such as Px or Cntlm, or have the host application supply `dial` or `fetch`";
    const message = `the proxy ${proxy.label} accepts only ${schemes.join(" or ")} authentication: ${remedy}`;
    return new TowlineError("proxy_auth_unsupported", message);
  }
  const what = proxy.credentials ? "refused the user name and password" : "wants a user name and password";
  return new TowlineError(
    "proxy_credentials",
    `the proxy ${proxy.label} ${what}: write it as user:password@host:port`,
  );
}

function refusal(proxy: ProxyServer, target: Target, response: IncomingMessage): TowlineError {
  const status = response.statusCode ?? 0;
  if (status === 407) return proxyChallenge(proxy, response);
  const seen = `the proxy ${proxy.label} answered CONNECT ${authority(target)} with HTTP ${status}`;
  const details = { httpStatus: status, retryAfterMs: retryAfter(response.headers["retry-after"]) };
  if (status === 429) return new TowlineError("http_error", `${seen}: it limits connections`, details);
  if ([500, 502, 503, 504].includes(status))
    return new TowlineError("unreachable", `${seen}: it cannot reach the server`, details);
  return new TowlineError("proxy_refused", `${seen}: ask for that host and port to be allowed`);
}

function httpTunnel(socket: Duplex, proxy: ProxyServer, target: Target): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    const path = authority(target);
    const headers = { host: path, connection: "keep-alive", ...proxyHeaders(proxy) };
    // Proxies answer with bare line feeds and stray lengths. No body is read, so the lax parser cannot be misled.
    request({ method: "CONNECT", path, headers, insecureHTTPParser: true, createConnection: () => socket })
      .on("connect", (response, _socket, head) => {
        if (Math.floor((response.statusCode ?? 0) / 100) !== 2)
          return reject(refusal(proxy, target, response));
        if (head.length > 0) socket.unshift(head);
        resolve(socket);
      })
      .on("error", (cause: NodeJS.ErrnoException) => {
        const code = cause.code?.startsWith("HPE_") ? "proxy_refused" : "connection_lost";
        reject(new TowlineError(code, `the proxy ${proxy.label} gave no HTTP answer to CONNECT`, { cause }));
      })
      .end();
  });
}

const SOCKS_FAULTS = [
  [/authentication/i, "proxy_credentials"],
  [/Unreachable|ConnectionRefused|TTLExpired/, "unreachable"],
] as const;

async function socksTunnel(socket: Duplex, proxy: ProxyServer, destination: Target): Promise<Duplex> {
  const { SocksClient } = await import("socks");
  const { host, port, credentials } = proxy;
  const type = proxy.scheme === "socks4" ? 4 : 5;
  try {
    await SocksClient.createConnection({
      command: "connect",
      proxy: { host, port, type, userId: credentials?.user, password: credentials?.password },
      destination,
      existing_socket: socket as Socket,
    });
    return socket;
  } catch (error) {
    // Not kept as the cause, because it holds the password.
    const reason = messageOf(error);
    const code = SOCKS_FAULTS.find(([pattern]) => pattern.test(reason))?.[1] ?? "proxy_refused";
    throw new TowlineError(
      code,
      `the proxy ${proxy.label} gave no tunnel to ${authority(destination)}: ${reason}`,
    );
  }
}

/** Turns a connection to a proxy into one to `target`. The proxy resolves the name. */
export async function tunnel(socket: Duplex, proxy: ProxyServer, target: Target): Promise<Duplex> {
  try {
    return await (proxy.scheme.startsWith("socks") ? socksTunnel : httpTunnel)(socket, proxy, target);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
