import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { Command, InvalidArgumentError } from "commander";
import {
  type Agent,
  commandPipe,
  createServer,
  type Server,
  sharedToken,
} from "../reference-impl/server/index.js";
import { followRenewals, readCertificate } from "./certificate.js";
import { environmentToken, namedCommands, parsePort, repeatable } from "./options.js";
import { type AgentFlags, addAgentOptions, agentOf } from "./serve-agent.js";
import { addOperationOptions, type OperationFlags, operationOf } from "./serve-operation.js";

interface ServeFlags extends AgentFlags, OperationFlags {
  readonly host: string;
  readonly port: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly pipe?: ReadonlyMap<string, string>;
  readonly pipeEnv?: readonly string[];
  readonly origin?: readonly string[];
}

function makeToken(): string {
  const token = randomBytes(24).toString("base64url");
  console.error(`TOWLINE_TOKEN is not set, so clients need this one:\nTOWLINE_TOKEN=${token}`);
  return token;
}

function parseOrigin(text: string, earlier?: readonly string[]): string[] {
  const url = URL.parse(text);
  if (!url?.host) throw new InvalidArgumentError("Write it as https://host or https://host:port.");
  return repeatable(`${url.protocol}//${url.host}`, earlier);
}

function pipesOf({ pipe = new Map(), pipeEnv = [] }: ServeFlags): Agent["pipes"] {
  const env = Object.fromEntries(pipeEnv.map((name) => [name, process.env[name]]));
  return Object.fromEntries([...pipe].map(([name, command]) => [name, commandPipe(command, { env })]));
}

/** SIGTERM lets open work finish. Ctrl-C, or a second signal, does not wait for that. */
async function untilStopped(server: Server, graceMs: number): Promise<void> {
  const interrupted = Promise.race([once(process, "SIGINT"), once(process, "SIGHUP")]);
  const terminated = once(process, "SIGTERM").then(() =>
    Promise.race([once(process, "SIGTERM"), server.drain({ graceMs })]),
  );
  await Promise.race([interrupted, terminated]);
}

async function serve(flags: ServeFlags, command: Command): Promise<void> {
  const { host, port, tlsCert, tlsKey } = flags;
  if (!tlsCert !== !tlsKey) command.error("error: --tls-cert and --tls-key go together");
  if (flags.redis && !environmentToken())
    command.error("error: with --redis, set TOWLINE_TOKEN, and to the same token on every node");
  const readTls = tlsCert && tlsKey ? () => readCertificate(tlsCert, tlsKey) : undefined;
  const tls = await readTls?.();
  const agent = await agentOf(flags, command);
  const operation = await operationOf(flags);
  const server = createServer({
    ...operation,
    ...agent,
    authenticate: sharedToken(environmentToken() ?? makeToken()),
    pipes: pipesOf(flags),
    origins: flags.origin,
  });
  try {
    const { url } = await server.listen({ host, port, tls });
    if (tls && readTls) followRenewals(server, tls, readTls);
    const stopped = untilStopped(server, flags.grace * 1000);
    console.log(`listening on ${url}`);
    await stopped;
  } finally {
    await server.close();
    await operation.diffs?.close();
  }
}

export function serveCommand(): Command {
  const command = new Command("serve")
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--port <port>", "the port for every carrier; 0 picks one", parsePort, 7433)
    .option("--tls-cert <file>", "the certificate chain, as PEM; a renewal is picked up")
    .option("--tls-key <file>", "the private key, as PEM")
    .option("--pipe <name=command>", "offer a shell command to towline pipe", namedCommands)
    .option("--pipe-env <variable>", "pass this environment variable on to pipe commands", repeatable)
    .option("--origin <origin>", "let browser pages from this origin connect", parseOrigin)
    .action(serve);
  return addOperationOptions(addAgentOptions(command));
}
