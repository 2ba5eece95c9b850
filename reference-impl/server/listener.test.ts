import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:http2";
import { expect, onTestFinished, test, vi } from "vitest";
import { makeCredentials } from "../../conformance/networks/pieces/certificates.js";
import { listen } from "./listener.js";

test.for([false, true])("an idle connection is ended, and one in use is not (TLS: %s)", async (secure) => {
  const tls = secure ? await makeCredentials({ names: ["127.0.0.1"] }) : undefined;
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const listener = await listen((_request, response) => response.end(), { tls });
  onTestFinished(() => listener.close());
  const connection = connect(listener.url, { ca: tls?.ca }).on("error", () => {});
  const closed = new Promise((resolve) => connection.on("close", resolve));
  for (let round = 0; round < 4; round++) {
    const [head] = await once(connection.request().resume(), "response");
    expect(head[":status"]).toBe(200);
    vi.advanceTimersByTime(5 * 60_000);
  }
  vi.advanceTimersByTime(10 * 60_000);
  await closed;
});

test("a key of another type than the certificate's is refused", async () => {
  const { cert } = await makeCredentials({ names: ["127.0.0.1"] });
  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  await expect(listen(() => {}, { tls: { cert, key } })).rejects.toThrow("matching pair");
});
