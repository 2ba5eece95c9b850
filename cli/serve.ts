import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { Command } from "commander";
import { scriptedAgent } from "../reference-impl/agent/scripted.js";
import { type Agent, createServer, sharedToken, TowlineError } from "../reference-impl/server/index.js";
import { environmentToken, parsePort } from "./options.js";

interface ServeOptions {
  readonly host: string;
  readonly port: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly demo?: boolean;
}

const NO_MODEL: Agent = {
  complete() {
    throw new TowlineError(
      "unavailable",
      "this server has no model: start it with --demo for a scripted agent",
    );
  },
};

function makeToken(): string {
  const token = randomBytes(24).toString("base64url");
  console.error(`TOWLINE_TOKEN is not set, so clients need this one:\nTOWLINE_TOKEN=${token}`);
  return token;
}

async function serve({ host, port, tlsCert, tlsKey, demo }: ServeOptions, command: Command): Promise<void> {
  if (!tlsCert !== !tlsKey) command.error("error: --tls-cert and --tls-key go together");
  const tls = tlsCert && tlsKey ? { cert: await readFile(tlsCert), key: await readFile(tlsKey) } : undefined;
  const server = createServer({
    authenticate: sharedToken(environmentToken() ?? makeToken()),
    ...(demo ? scriptedAgent : NO_MODEL),
  });
  const { url } = await server.listen({ host, port, tls });
  console.log(`listening on ${url}`);
  await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  await server.close();
}

export function serveCommand(): Command {
  return new Command("serve")
    .description("run the reference server, behind the token in TOWLINE_TOKEN")
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--port <port>", "the port for every carrier; 0 picks one", parsePort, 7433)
    .option("--tls-cert <file>", "the certificate chain, as PEM")
    .option("--tls-key <file>", "the private key, as PEM")
    .option("--demo", "serve a scripted agent that has no model")
    .action(serve);
}
