import { makeCredentials } from "../pieces/certificates.js";
import { closedPort } from "../pieces/closed-port.js";
import { type ConnectProxyOptions, connectProxy } from "../pieces/connect-proxy.js";
import { defineNetwork, type Entrance, EVERY_CARRIER } from "../pieces/define-network.js";
import { LOOPBACK, type Site } from "../pieces/site.js";
import { onLoopback } from "../pieces/tcp-relay.js";
import { HIDDEN_NAME, tlsFront } from "../pieces/tls-front.js";

const USER = "CORP\\lab";
/** Has the characters that a URL must escape, as real passwords do. It guards nothing. */
const PASSWORD = "open:s@same/42";
const BASIC = 'Basic realm="Towline lab"';
const WINDOWS_SCHEMES = ["Negotiate", "NTLM"];
const NEEDS_BASIC = { challenges: [BASIC], password: `${USER}:${PASSWORD}` };

interface ProxyPathOptions extends Partial<ConnectProxyOptions> {
  /** The password in the proxy URL that the client is given. */
  readonly given?: string;
}

async function proxyPath(site: Site, { given, ...options }: ProxyPathOptions = {}): Promise<Entrance> {
  const front = await tlsFront(site);
  const target = onLoopback(await site.listen(front.server));
  const port = await site.expose(connectProxy(site, { authority: `${HIDDEN_NAME}:443`, target, ...options }));
  const userInfo = given ? `${encodeURIComponent(USER)}:${encodeURIComponent(given)}@` : "";
  return {
    url: site.urlAt(`https://${HIDDEN_NAME}`),
    proxy: `${options.tls ? "https" : "http"}://${userInfo}${LOOPBACK}:${port}`,
    ca: front.ca,
  };
}

export const proxyNetworks = [
  defineNetwork({
    name: "proxy",
    description: "A CONNECT proxy that alone can resolve the origin's name",
    carriers: EVERY_CARRIER,
    trait: "proxy",
    build: (site) => proxyPath(site),
  }),
  defineNetwork({
    name: "proxy-tls",
    description: "A CONNECT proxy that is itself reached over TLS",
    carriers: EVERY_CARRIER,
    trait: "proxy",
    async build(site) {
      const { ca, cert, key } = await makeCredentials({
        names: [LOOPBACK],
        issuer: "Towline lab proxy root",
      });
      const entrance = await proxyPath(site, { tls: { cert, key } });
      return { ...entrance, ca: entrance.ca + ca };
    },
  }),
  defineNetwork({
    name: "proxy-basic",
    description: "A CONNECT proxy that asks for Basic credentials, which the proxy URL holds",
    carriers: EVERY_CARRIER,
    trait: "proxy_password",
    build: (site) => proxyPath(site, { ...NEEDS_BASIC, given: PASSWORD }),
  }),
  defineNetwork({
    name: "proxy-mixed-auth",
    description:
      "A CONNECT proxy that offers Negotiate and NTLM before Basic; the proxy URL holds the password",
    carriers: EVERY_CARRIER,
    trait: "proxy_password",
    build: (site) =>
      proxyPath(site, { ...NEEDS_BASIC, challenges: [...WINDOWS_SCHEMES, BASIC], given: PASSWORD }),
  }),
  defineNetwork({
    name: "proxy-no-password",
    description: "A CONNECT proxy that asks for Basic credentials, which the client lacks",
    failure: "proxy_credentials",
    build: (site) => proxyPath(site, NEEDS_BASIC),
  }),
  defineNetwork({
    name: "proxy-wrong-password",
    description: "A CONNECT proxy that rejects the password in the proxy URL",
    failure: "proxy_credentials",
    build: (site) => proxyPath(site, { ...NEEDS_BASIC, given: "last-month's" }),
  }),
  defineNetwork({
    name: "proxy-negotiate",
    description: "A CONNECT proxy that offers only Negotiate and NTLM",
    failure: "proxy_auth_unsupported",
    build: (site) => proxyPath(site, { challenges: WINDOWS_SCHEMES }),
  }),
  defineNetwork({
    name: "proxy-refuses",
    description: "A proxy that answers CONNECT with 403",
    failure: "proxy_refused",
    build: (site) => proxyPath(site, { target: undefined }),
  }),
  defineNetwork({
    name: "proxy-down",
    description: "A proxy setting that names a port where nothing listens",
    failure: "proxy_unreachable",
    build: async (site) => ({
      url: site.urlAt(`https://${HIDDEN_NAME}`),
      proxy: `http://${LOOPBACK}:${await closedPort(site)}`,
    }),
  }),
];
