import { defineNetwork, EVERY_CARRIER } from "../pieces/define-network.js";
import { tlsPath } from "../pieces/paths.js";

const INSPECTED = { certificate: { issuer: "Example Corp TLS Inspection CA" } };

export const trustNetworks = [
  defineNetwork({
    name: "private-ca",
    description: "Inspects TLS under a private root, which the client is given",
    carriers: EVERY_CARRIER,
    trait: "inspection",
    build: (site) => tlsPath(site, INSPECTED),
  }),
  defineNetwork({
    name: "unknown-issuer",
    description: "Inspects TLS under a private root, which the client is not given",
    failure: "untrusted_certificate",
    build: async (site) => ({ url: (await tlsPath(site, INSPECTED)).url }),
  }),
  defineNetwork({
    name: "expired-certificate",
    description: "Shows a certificate that expired yesterday",
    failure: "expired_certificate",
    build: (site) => tlsPath(site, { certificate: { expired: true } }),
  }),
  defineNetwork({
    name: "wrong-name",
    description: "Shows a certificate for another host",
    failure: "wrong_certificate_name",
    build: (site) => tlsPath(site, { certificate: { names: ["other.towline.invalid"] } }),
  }),
  defineNetwork({
    name: "tls-1.1",
    description: "Speaks only TLS 1.1",
    failure: "tls_too_old",
    // OpenSSL 3 allows TLS 1.1's signatures only at security level 0.
    build: (site) =>
      tlsPath(site, {
        tls: { minVersion: "TLSv1.1", maxVersion: "TLSv1.1", ciphers: "DEFAULT:@SECLEVEL=0" },
      }),
  }),
  defineNetwork({
    name: "tls-1.2",
    description: "Speaks only TLS 1.2",
    carriers: EVERY_CARRIER,
    trait: "tls_1_2",
    build: (site) => tlsPath(site, { tls: { minVersion: "TLSv1.2", maxVersion: "TLSv1.2" } }),
  }),
];
