import { KeyObject, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";

const DAY_MS = 86_400_000;
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

export interface CertificateOptions {
  /** Host names and IP addresses. */
  readonly names: readonly string[];
  /** The common name of the root. */
  readonly issuer?: string;
  readonly expired?: boolean;
}

/** All in PEM. */
export interface Credentials {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

/** Makes a root and one server certificate under it. The root's key is thrown away, so it signs no other. */
export async function makeCredentials(options: CertificateOptions): Promise<Credentials> {
  // Loaded on demand: the polyfill is global, and most runs need no certificate.
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const [rootKeys, serverKeys] = await Promise.all([makeKeys(), makeKeys()]);
  const issuer = `O=Towline lab, CN=${options.issuer ?? "Towline lab throwaway root"}`;
  const signed = { issuer, signingKey: rootKeys.privateKey, signingAlgorithm: ALGORITHM };

  const root = await x509.X509CertificateGenerator.create({
    ...signed,
    ...validity(-30, 30),
    subject: issuer,
    publicKey: rootKeys.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(rootKeys.publicKey),
    ],
  });
  const server = await x509.X509CertificateGenerator.create({
    ...signed,
    ...(options.expired ? validity(-20, -1) : validity(-1, 30)),
    subject: `CN=${options.names[0]}`,
    publicKey: serverKeys.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(
        options.names.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }) as const),
      ),
      await x509.AuthorityKeyIdentifierExtension.create(rootKeys.publicKey),
    ],
  });
  return {
    ca: `${root.toString("pem")}\n`,
    cert: `${server.toString("pem")}\n`,
    key: KeyObject.from(serverKeys.privateKey).export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

function makeKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

function validity(fromDay: number, toDay: number) {
  return {
    serialNumber: `01${randomBytes(15).toString("hex")}`,
    notBefore: new Date(Date.now() + fromDay * DAY_MS),
    notAfter: new Date(Date.now() + toDay * DAY_MS),
  };
}
