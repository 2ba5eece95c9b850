import { once } from "node:events";
import { createServer } from "node:https";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findNetwork, networks } from "../conformance/networks/catalog.js";
import { makeCredentials } from "../conformance/networks/pieces/certificates.js";
import { diagnose } from "../reference-impl/doctor/index.js";
import { serve, towline } from "./cli.js";
import { behind } from "./lab.js";
import { TOKEN } from "./pair.js";

vi.setConfig({ maxConcurrency: 6 });

describe.concurrent("the doctor names the cause", () => {
  test.for(networks)("on $name", async (network, context) => {
    const { path, options } = await behind(context, network);
    const idleMs = network.trait === "idle_cut" ? 2500 : undefined;
    const { ok, carrier, checks } = await diagnose(path.url, { ...options, idleMs });
    const { expect } = context;
    expect([ok, carrier], JSON.stringify(checks)).toEqual([!network.failure, network.carriers[0] ?? null]);
    const withStatus = (wanted) => checks.filter(({ status }) => status === wanted);
    expect(withStatus("fail").map(({ code }) => code)).toEqual(network.failure ? [network.failure] : []);
    if (network.trait === "clear") expect(withStatus("warn")).toEqual([]);
    else expect(checks.map(({ code }) => code)).toContain(network.failure ?? network.trait);
    for (const { remedy } of [...withStatus("fail"), ...withStatus("warn")]) expect(remedy).toMatch(/\w/);
  });
});

async function plainOrigin(respond) {
  const tls = await makeCredentials({ names: ["127.0.0.1"], issuer: "Example Corp" });
  const server = createServer(tls, respond);
  onTestFinished(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `https://127.0.0.1:${server.address().port}`, ca: tls.ca };
}

test("the lower layers are checked with no token, against any HTTPS origin", async () => {
  const { url, ca } = await plainOrigin((_request, response) => response.writeHead(404).end());
  const { ok, checks } = await diagnose(url, { ca, proxy: false });
  expect(ok).toBe(false);
  expect(checks).toMatchObject([
    { id: "proxy", status: "pass" },
    { id: "dns", status: "pass" },
    { id: "tcp", status: "pass" },
    { id: "tls", data: { version: "TLSv1.3", cipher: expect.stringMatching(/^TLS_/) } },
    { id: "certificate", data: { resigned: true }, message: expect.stringContaining("Example Corp") },
    { id: "alpn", code: "no_http2" },
    { id: "session", status: "fail", code: "http_error" },
  ]);
});

test.for([0, 700])(
  "a token that the server quotes back is kept out of the report, with %i more characters",
  async (more) => {
    const { url, ca } = await plainOrigin((request, response) => {
      const error = { code: "permission_denied", message: `bad header ${request.headers.authorization}` };
      response.writeHead(403, { "content-type": "application/json" }).end(JSON.stringify(error));
    });
    const { checks } = await diagnose(url, { ca, proxy: false, token: () => TOKEN + "x".repeat(more) });
    expect(checks.at(-1).message).toBe("bad header Bearer [hidden]");
  },
);

test("the command shows which proxy rule matched, and never the password", async (context) => {
  const { path } = await behind(context, findNetwork("proxy-wrong-password"));
  const { password } = new URL(path.proxy);
  const env = { https_proxy: "", HTTPS_PROXY: path.proxy, no_proxy: "", NO_PROXY: "", TOWLINE_TOKEN: TOKEN };
  for (const flags of [[], ["--json"]]) {
    const { status, stdout, stderr } = await towline(["doctor", path.url, ...flags], { env }).done;
    expect(status).toBe(1);
    expect(stdout).toMatch(/because HTTPS_PROXY is set.*proxy_credentials/s);
    for (const secret of [password, decodeURIComponent(password), TOKEN])
      expect(stdout + stderr).not.toContain(secret);
  }
});

test("the command's JSON says which carrier works", async () => {
  const { url, token } = await serve();
  const { status, stdout } = await towline(["doctor", url, "--json"], { env: { TOWLINE_TOKEN: token } }).done;
  expect([status, JSON.parse(stdout)]).toMatchObject([0, { ok: true, carrier: "duplex" }]);
});

test("a password in the server's URL is refused without being printed", async () => {
  const { status, stdout, stderr } = await towline(["doctor", "http://ada:hunter2@127.0.0.1:1"]).done;
  expect([status, stdout]).toEqual([2, ""]);
  expect(stderr).toContain("must not hold credentials");
  expect(stderr).not.toContain("hunter2");
});
