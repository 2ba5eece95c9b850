import { readFile } from "node:fs/promises";
import type { Server, TlsOptions } from "../reference-impl/server/index.js";
import { messageOf } from "../reference-impl/session/errors.js";

const CHECK_MS = 1000;

export async function readCertificate(certFile: string, keyFile: string): Promise<TlsOptions> {
  return { cert: await readFile(certFile, "utf8"), key: await readFile(keyFile, "utf8") };
}

/**
 * Gives the server each renewal of its certificate. It reads the files instead of watching them, because renewals
 * often swap a symbolic link somewhere above them. A pair that is only half written is left for the next look.
 */
export function followRenewals(server: Server, first: TlsOptions, read: () => Promise<TlsOptions>): void {
  let current = first;
  let complaint = "";
  const check = async (): Promise<void> => {
    try {
      const found = await read();
      if (found.cert === current.cert && found.key === current.key) return;
      server.setTls(found);
      current = found;
      complaint = "";
      console.error("the renewed certificate is in use");
    } catch (error) {
      if (messageOf(error) !== complaint) console.error(`keeping the old certificate: ${messageOf(error)}`);
      complaint = messageOf(error);
    }
  };
  setInterval(check, CHECK_MS).unref();
}
