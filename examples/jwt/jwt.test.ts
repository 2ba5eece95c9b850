import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { answerOf, open } from "../../test/calls.js";
import { startClient } from "../../test/pair.js";

const { publicKey, privateKey } = await generateKeyPair("ES256");
const CLAIMS = { sub: "ada", iss: "https://sso.example", aud: "towline", exp: 2 ** 32 };

function sign(claims, key = privateKey) {
  return new SignJWT({ ...CLAIMS, ...claims }).setProtectedHeader({ alg: "ES256" }).sign(key);
}

/** Runs the example against an identity provider on loopback, which answers with `status`. */
async function startExample(status = 200) {
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const provider = createServer((_request, response) => response.writeHead(status).end(keys));
  await once(provider.listen(0, "127.0.0.1"), "listening");
  const JWKS_URL = `http://127.0.0.1:${provider.address().port}`;
  const env = { JWKS_URL, JWT_ISSUER: CLAIMS.iss, JWT_AUDIENCE: CLAIMS.aud, PORT: "0" };
  const child = spawn(process.execPath, [fileURLToPath(new URL("server.js", import.meta.url))], { env });
  onTestFinished(() => {
    child.kill("SIGKILL");
    provider.close();
  });
  return /listening on (\S+)/.exec(await once(child.stdout, "data"))[1];
}

test("a valid token names the principal, and every other is refused", async () => {
  const url = await startExample();
  const { client } = await startClient(url, { token: await sign({}) });
  expect(await answerOf(client.task(""))).toBe("You are ada.");
  const wrong = [{ exp: 1 }, { exp: undefined }, { sub: undefined }, { iss: "other" }, { aud: "other" }];
  const forged = sign({}, (await generateKeyPair("ES256")).privateKey);
  for (const token of [
    ...wrong.map((claims) => sign(claims)),
    forged,
    new UnsecuredJWT(CLAIMS).encode(),
    "a.b.c",
    "",
  ])
    expect(await open(url, await token)).toMatchObject({ status: 401, code: "unauthenticated" });
});

test("an identity provider that is down is no reason to sign in again", async () => {
  expect(await open(await startExample(500), await sign({}))).toMatchObject({
    status: 503,
    code: "unavailable",
  });
});
