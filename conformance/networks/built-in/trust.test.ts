import type { TLSSocket } from "node:tls";
import { expect, test } from "vitest";
import { dial } from "../testing/client.js";
import { stage } from "../testing/scene.js";

test.for([
  ["unknown-issuer", "UNABLE_TO_VERIFY_LEAF_SIGNATURE"],
  ["expired-certificate", "CERT_HAS_EXPIRED"],
  ["wrong-name", "ERR_TLS_CERT_ALTNAME_INVALID"],
  ["tls-1.1", "ERR_SSL_TLSV1_ALERT_PROTOCOL_VERSION"],
] as const)("%s fails a plain client with %s", async ([name, code], context) => {
  await expect(dial((await stage(context, name)).path)).rejects.toMatchObject({ code });
});

test("private-ca is trusted only with its root", async (context) => {
  const { path } = await stage(context, "private-ca");
  const socket = (await dial(path)) as TLSSocket;
  expect(socket.getPeerCertificate().issuer.CN).toBe("Example Corp TLS Inspection CA");
  await expect(dial({ url: path.url })).rejects.toMatchObject({ code: "UNABLE_TO_VERIFY_LEAF_SIGNATURE" });
});

test.for(["1.1", "1.2"])(
  "tls-%s settles on that version with a client that takes any",
  async (version, context) => {
    const { path } = await stage(context, `tls-${version}`);
    const socket = (await dial(path, { minVersion: "TLSv1", ciphers: "DEFAULT:@SECLEVEL=0" })) as TLSSocket;
    expect(socket.getProtocol()).toBe(`TLSv${version}`);
  },
);
