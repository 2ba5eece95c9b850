import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { type Command, Option } from "commander";
import { baseUrl, type ConnectOptions } from "../reference-impl/client/connect.js";
import { NETWORK_CARRIERS, type NetworkCarrier } from "../reference-impl/client/http-dialer.js";
import { messageOf } from "../reference-impl/session/errors.js";
import { environmentToken, repeatable } from "./options.js";

/** The flags of every command that is a client. */
export interface ClientFlags {
  readonly ca?: readonly string[];
  readonly carrier?: NetworkCarrier;
}

/** Commander's own message for a bad argument would quote it, with any password in it. */
function parseUrl(command: Command, text: string): URL {
  try {
    return baseUrl(text);
  } catch (error) {
    return command.error(`error: ${messageOf(error)}`);
  }
}

/** Gives a command the server's URL as its first argument, and the flags in `ClientFlags`. */
export function clientCommand(command: Command): Command {
  return command
    .argument("<url>", "the server's base URL", (text) => parseUrl(command, text))
    .option("--ca <file>", "also trust the root certificates in this file, as PEM or DER", repeatable)
    .addOption(new Option("--carrier <name>", "use only this carrier").choices(NETWORK_CARRIERS));
}

/** The certificates in a file as PEM, whether it holds that or DER, which is what Windows exports by default. */
async function readRoots(file: string): Promise<string> {
  const bytes = await readFile(file);
  const blocks = bytes.toString().match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  try {
    const certificates = blocks?.map((block) =>
      Buffer.from(block.replace(/-----[A-Z ]+-----/g, ""), "base64"),
    ) ?? [bytes];
    return certificates.map((der) => new X509Certificate(der).toString()).join("");
  } catch {
    throw new Error(
      `${file} holds no certificate that can be read: save it as PEM (ASCII or UTF-8 text) or DER`,
    );
  }
}

export async function connectOptions({ ca = [], carrier }: ClientFlags): Promise<ConnectOptions> {
  return {
    token: environmentToken(),
    ca: await Promise.all(ca.map(readRoots)),
    ...(carrier && { carriers: [carrier] }),
  };
}
