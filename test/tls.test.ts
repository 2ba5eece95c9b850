import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { connect as connectTcp } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { makeCredentials } from "../conformance/networks/pieces/certificates.js";
import { connect, TextBuffer } from "../reference-impl/client/index.js";
import { serve, towline } from "./cli.js";
import { CARRIERS, startClient, startServer, TOKEN } from "./pair.js";

const NAMES = { names: ["127.0.0.1", "agent.test"], issuer: "Example Corp Inspection" };

async function folder(files) {
  const path = await mkdtemp(join(tmpdir(), "towline-tls-"));
  onTestFinished(() => rm(path, { recursive: true }));
  for (const [name, content] of Object.entries(files)) await writeFile(join(path, name), content);
  return (name) => join(path, name);
}

test.each(CARRIERS)("%s runs over TLS on the one port, on the host's own connections", async (carrier) => {
  const tls = await makeCredentials(NAMES);
  const { url } = await startServer({ complete: () => "ok" }, { tls });
  const dialled = new Set();
  const dial = async ({ host, port }) => {
    dialled.add(host);
    return connectTcp({ host: "127.0.0.1", port });
  };
  const { client } = await startClient(url.replace("127.0.0.1", "agent.test"), {
    ca: tls.ca,
    carriers: [carrier],
    dial,
  });
  expect((await client.open(new TextBuffer("a")).complete(0)).text).toBe("ok");
  expect([...dialled]).toEqual(["agent.test"]);
});

test("a root counts from the system store, NODE_EXTRA_CA_CERTS or --ca, and nothing turns verification off", async () => {
  const { ca, cert, key } = await makeCredentials(NAMES);
  const other = (await makeCredentials(NAMES)).ca;
  const windows = `\uFEFFsubject=Example\r\n${(other + ca).replaceAll("\n", "\r\n")}`;
  const file = await folder({ ca, cert, key, other, windows, der: new X509Certificate(ca).raw, empty: "" });
  const { url, token } = await serve([
    "--tls-cert",
    file("cert"),
    "--tls-key",
    file("key"),
    "--pipe",
    "it=cat",
  ]);
  const run = (args, env) =>
    towline(["pipe", url, "it", ...args], { env: { TOWLINE_TOKEN: token, ...env }, input: "hi" }).done;
  const trusted = { status: 0, stdout: "hi" };
  if (process.platform === "linux")
    expect(await run([], { SSL_CERT_FILE: file("ca") })).toMatchObject(trusted);
  expect(await run(["--ca", file("other")], { NODE_EXTRA_CA_CERTS: file("ca") })).toMatchObject(trusted);
  for (const name of ["ca", "windows", "der"]) expect(await run(["--ca", file(name)])).toMatchObject(trusted);
  expect((await run(["--ca", file("empty")])).stderr).toMatch(/empty holds no certificate/);
  const refused = await run([], { NODE_TLS_REJECT_UNAUTHORIZED: "0" });
  expect(refused.status).toBe(1);
  expect(refused.stderr).toMatch(/issued by "Example Corp Inspection.*is not trusted.*--ca/);
});

test("the server picks up a renewed certificate, keeps the old one meanwhile, and drops no session", async () => {
  const [old, renewed] = [await makeCredentials(NAMES), await makeCredentials(NAMES)];
  const file = await folder(old);
  const { url, child, text } = await serve(["--demo", "--tls-cert", file("cert"), "--tls-key", file("key")]);
  const said = async (words) => {
    while (!text("stderr").includes(words)) await once(child.stderr, "data");
  };
  await writeFile(file("cert"), renewed.cert);
  await said("keeping the old certificate");
  const { client } = await startClient(url, { ca: old.ca, carriers: ["duplex"] });
  await writeFile(file("key"), renewed.key);
  await said("the renewed certificate is in use");
  await startClient(url, { ca: renewed.ca });
  await expect(connect(url, { token: TOKEN, ca: old.ca })).rejects.toMatchObject({
    code: "untrusted_certificate",
  });
  expect((await client.open(new TextBuffer("a", "abc a")).complete(5)).text).toBe("bc");
});
