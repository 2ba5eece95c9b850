import type { ErrorCode } from "../session/errors.js";

const OPERATOR = "Ask the server's operator, and show them this report.";
const RESUMES = "Towline resumes by itself. To be rid of the pauses, ask IT";
const EXEMPT = "to exempt the server's host from buffering and content scanning.";
const NOTHING = "Nothing: Towline deals with this.";

const ERRORS: Record<ErrorCode, string> = {
  name_not_resolved:
    "Check the URL. If the name is internal, join the VPN. If only a proxy can resolve it, set HTTPS_PROXY.",
  unreachable:
    "Check that the server runs. If your network needs a proxy, set HTTPS_PROXY. Otherwise ask IT to allow this host and port.",
  connection_lost:
    "Something resets the connections. Check whether the URL should start with https://, or ask IT whether a firewall blocks this host.",
  no_answer:
    "Something accepts the connection and passes nothing. Ask IT whether a firewall or proxy holds traffic to this host.",
  no_progress: `Ask IT ${EXEMPT}`,
  truncated: `Ask IT ${EXEMPT}`,
  connection_retired: NOTHING,
  proxy_unreachable: "Correct the proxy variable, or unset it if you are off the company's network.",
  proxy_credentials: "Put your user name and password in the proxy variable: http://user:password@host:port.",
  proxy_auth_unsupported:
    "Run a local relay such as Px or Cntlm and point HTTPS_PROXY at it, or ask IT to allow Basic or to exempt this host.",
  proxy_refused:
    "Ask IT to allow CONNECT to this host and port. If the server is internal, add its name to NO_PROXY.",
  untrusted_certificate:
    "If the issuer is your company's, get its root certificate from IT, and add it to the system store, NODE_EXTRA_CA_CERTS or --ca.",
  expired_certificate: "Check this machine's clock. If it is right, the certificate's owner has to renew it.",
  wrong_certificate_name:
    "Use a name that the certificate lists, or have it reissued. On a guest network, sign in first.",
  tls_too_old: "Ask whoever runs the server, or the proxy that inspects TLS, to switch on TLS 1.2 or 1.3.",
  tls_failed:
    "Check the URL's scheme and port. If they are right, ask IT whether TLS to this host is blocked.",
  intercepted:
    "Open the URL in a browser to see the page. Sign in if it is a portal; otherwise ask IT to allow this host.",
  http_error: "Check the URL and its path. If the status is 5xx, the gateway cannot reach the server.",
  upload_too_large: "Ask IT to allow request bodies of at least 8 KiB to this host.",
  no_http2:
    "Towline falls back by itself. For the lowest latency, ask IT to allow HTTP/2 to this host, or to exempt it from TLS inspection.",
  unauthenticated:
    "Set TOWLINE_TOKEN to a token that the server accepts. If it is right, a gateway may be removing the Authorization header.",
  token_expired: "Get a new token.",
  invalid_argument: "Correct the setting that the message names.",
  failed_precondition: "Update the client or the server, so that they share a version and a carrier.",
  resource_exhausted: "Wait and try again. If it lasts, ask the server's operator to raise the limit.",
  unavailable: "Wait and try again. If it lasts, tell the server's operator.",
  session_lost: "If the server has several nodes, they have to share their sessions. Tell its operator.",
  permission_denied: OPERATOR,
  unimplemented: OPERATOR,
  not_found: OPERATOR,
  internal: OPERATOR,
  protocol_error: OPERATOR,
  stale: OPERATOR,
  cancelled: OPERATOR,
  closed: OPERATOR,
};

/** What can be true of a path that still works. */
const TRAITS = {
  resets: `${RESUMES} why connections to this host are reset.`,
  black_hole: `${RESUMES} why connections to this host stop without a reset.`,
  idle_cut: `${RESUMES} for an idle time-out of at least 30 s.`,
  age_limit: `${RESUMES} to lift the time limit on replies from this host.`,
  stalls: "Traffic pauses and then goes on. Try another network, or ask IT about congestion or scanning.",
  high_latency:
    "Every suggestion takes at least this long. Use a nearer server, or a route that avoids the VPN.",
  low_bandwidth: "Large files will be slow to open. Ask IT whether traffic to this host is throttled.",
  connection_limit: "Ask IT to allow at least 6 connections or streams to this host.",
  http2_stalls: "Towline falls back by itself. Ask IT why HTTP/2 is agreed and then not carried.",
  http2_goaway: NOTHING,
  buffering: `Towline falls back by itself. For the lowest latency, ask IT ${EXEMPT}`,
  upload_buffering:
    "Towline falls back by itself. For the lowest latency, ask IT to stream requests to this host.",
  truncation: `${RESUMES} ${EXEMPT}`,
  upload_limit:
    "Towline sends smaller requests by itself. For faster uploads, ask IT to allow bodies of 2 MiB.",
  rate_limit: "Towline waits as it is told to. Ask IT to raise the rate limit for this host.",
  gateway_errors: `${RESUMES} why the gateway sometimes cannot reach the server, or whether it limits the rate.`,
  hold_limit: `${RESUMES} to let requests to this host wait for 30 s.`,
  block_pages: `${RESUMES} why some requests to this host are blocked.`,
  token_refusals: "Towline asks for the token again. Ask the operator why a good token is sometimes refused.",
  tls_1_2: "TLS 1.2 is accepted. TLS 1.3 would save a round trip for each connection.",
  compression: NOTHING,
  rechunking: NOTHING,
  rewritten_headers: NOTHING,
  repeats: NOTHING,
  reordering: NOTHING,
  cookies: NOTHING,
  redirect: "Use the URL that the redirect leads to, which saves a round trip for each request.",
  base_path: NOTHING,
  proxy: NOTHING,
  proxy_password: NOTHING,
  inspection: NOTHING,
};

export type Code = ErrorCode | keyof typeof TRAITS;

export const REMEDIES: Record<Code, string> = { ...ERRORS, ...TRAITS };
