import { BlockList, isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { TowlineError } from "../../session/errors.js";

export interface ProxyServer {
  readonly scheme: "http" | "https" | "socks4" | "socks5";
  readonly host: string;
  readonly port: number;
  readonly credentials: { readonly user: string; readonly password: string } | undefined;
  /** Its address without the credentials, for messages. */
  readonly label: string;
}

/** The one routing decision that every carrier follows. */
export interface Route {
  readonly proxy: ProxyServer | undefined;
  /** Why, in words that hold no secret. */
  readonly reason: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;

const SCHEMES = { http: 80, https: 443, socks4: 1080, socks5: 1080 } as const;
const SCHEME_ALIASES: Record<string, string> = { socks: "socks5", socks5h: "socks5", socks4a: "socks4" };

/** A URL's host as sockets want it: an IPv6 address has no brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port) || (url.protocol === "https:" ? 443 : 80);
}

/** The first of these variables that has a value, in either case. Windows keeps the quotes in `set X="…"`. */
function variable(env: Environment, ...names: string[]): { name: string; value: string } | undefined {
  return names
    .flatMap((name) => [name, name.toUpperCase()])
    .map((name) => ({
      name,
      value: (env[name] ?? "")
        .trim()
        .replace(/^(["'])(.*)\1$/s, "$2")
        .trim(),
    }))
    .find(({ value }) => value !== "");
}

/** Split by hand, because people leave out the scheme, and do not escape the `@`, `#` or `/` in a password. */
function parseProxy(text: string, source: string): ProxyServer {
  const [, written = "http", userInfo, address] = /^(?:([a-z\d]+):\/\/)?(?:(.*)@)?(.*)$/is.exec(text) ?? [];
  const scheme = SCHEME_ALIASES[written.toLowerCase()] ?? written.toLowerCase();
  // A scheme that URL does not know, so that it keeps a port of 80.
  const url = URL.parse(`proxy://${address}`);
  if (!Object.hasOwn(SCHEMES, scheme) || !url?.hostname) {
    const form = "[http|https|socks4|socks5://][user:password@]host[:port]";
    throw new TowlineError("invalid_argument", `${source} is not a proxy's address: write it as ${form}`);
  }
  const known = scheme as ProxyServer["scheme"];
  const port = Number(url.port) || SCHEMES[known];
  const [user = "", ...password] = userInfo?.split(":") ?? [];
  const credentials = userInfo
    ? { user: percentDecode(user), password: percentDecode(password.join(":")) }
    : undefined;
  return { scheme: known, host: hostOf(url), port, credentials, label: `${known}://${url.hostname}:${port}` };
}

function inSubnet(host: string, address: string, bits?: number): boolean {
  const family = isIP(address);
  if (family === 0 || isIP(host) !== family) return false;
  const [type, width] = family === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const list = new BlockList();
  list.addSubnet(address, Math.min(bits ?? width, width), type);
  return list.check(host, type);
}

function isLoopback(host: string): boolean {
  return /(^|\.)localhost\.?$/i.test(host) || inSubnet(host, "127.0.0.0", 8) || inSubnet(host, "::1");
}

/** Whether one entry of a bypass list covers the target. A name covers its subdomains too. */
function bypasses(entry: string, host: string, port: number): boolean {
  if (entry === "<local>") return !/[.:]/.test(host);
  const rule = entry.replace(/^[a-z]+:\/\//, "").replace(/\/$/, "");
  const [, subnet, bits] = /^\[?([^\]]+)\]?\/(\d+)$/.exec(rule) ?? [];
  if (subnet) return inSubnet(host, subnet, Number(bits));
  if (isIP(rule)) return inSubnet(host, rule);
  const [, name = "", onlyPort] = /^\[?(.*?)\]?\.?(?::(\d+))?$/.exec(rule) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  if (isIP(name)) return inSubnet(host, name);
  const literal = name.replace(/^\*?\./, "").replace(/[^\w*-]/g, "\\$&");
  const subdomains = isIP(host) ? "" : "(.*\\.)?";
  return literal !== "" && new RegExp(`^${subdomains}${literal.replace(/\*+/g, ".*")}\\.?$`).test(host);
}

/** Decides how to reach `url`. `setting` is a proxy to use whatever the environment says, or false for none. */
export function chooseRoute(
  url: URL,
  setting: string | false | undefined,
  env: Environment = process.env,
): Route {
  if (setting === false) return { proxy: undefined, reason: "the proxy setting is off" };
  if (setting) return { proxy: parseProxy(setting.trim(), "the proxy setting"), reason: "the proxy setting" };
  const own = `${url.protocol.slice(0, -1)}_proxy`;
  const found = variable(env, own, "all_proxy");
  if (!found) return { proxy: undefined, reason: `neither ${own.toUpperCase()} nor ALL_PROXY is set` };
  const host = hostOf(url);
  for (const name of ["no_proxy", "NO_PROXY"]) {
    const entries = (env[name] ?? "").toLowerCase().split(/[\s,;|"']+/);
    const entry = entries.find((candidate) => bypasses(candidate, host, portOf(url)));
    if (entry) return { proxy: undefined, reason: `${name} has the entry ${entry}` };
  }
  const proxy = parseProxy(found.value, found.name);
  if (isLoopback(host) && !isLoopback(proxy.host)) {
    return {
      proxy: undefined,
      reason: `the server is on this machine, where the proxy in ${found.name} cannot reach`,
    };
  }
  return { proxy, reason: `${found.name} is set` };
}
