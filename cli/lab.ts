import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { findNetwork, networks } from "../conformance/networks/catalog.js";
import type { Network, NetworkOptions } from "../conformance/networks/network.js";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

interface LabFlags {
  readonly list?: boolean;
  readonly upstream?: string;
  readonly upstreamCa?: string;
  readonly port: string;
  readonly seed: string;
}

/** `towline lab`: puts one of the suite's networks in front of any HTTP server, until it is interrupted. */
export function labCommand(): Command {
  return new Command("lab")
    .argument("[network]", "a name from --list")
    .option("--upstream <url>", "the server to put it in front of")
    .option("--upstream-ca <file>", "PEM roots to trust for an https upstream")
    .option("--port <number>", "the loopback port to listen on; 0 picks one", "0")
    .option("--seed <number>", "seeds where the faults fall", "0")
    .option("--list", "describe the networks")
    .action(async (name: string | undefined, flags: LabFlags, command: Command) => {
      const usage = (message: string) => command.error(`error: ${message}`, { exitCode: 2 });
      if (flags.list) {
        process.stdout.write(listing());
        return;
      }
      const network =
        findNetwork(name ?? usage("name a network; --list shows them")) ??
        usage(`no network is named "${name}"; --list shows them`);
      await run(network, {
        upstream:
          parseUpstream(flags.upstream ?? usage("--upstream is required")) ??
          usage("--upstream must be an http or https URL with no password, query or fragment"),
        port: parseWhole(flags.port, 65_535) ?? usage("--port must be a whole number from 0 to 65535"),
        seed: parseWhole(flags.seed, Number.MAX_SAFE_INTEGER) ?? usage("--seed must be a whole number"),
        upstreamCa: flags.upstreamCa && (await readRoots(flags.upstreamCa)),
      });
    });
}

function listing(): string {
  const outcome = (network: Network) => network.failure ?? network.carriers.join(",");
  const nameWidth = Math.max(...networks.map(({ name }) => name.length));
  const outcomeWidth = Math.max(...networks.map((network) => outcome(network).length));
  const row = (name: string, result: string, text: string) =>
    `${name.padEnd(nameWidth)}  ${result.padEnd(outcomeWidth)}  ${text}\n`;
  const rows = networks.map((network) => row(network.name, outcome(network), network.description));
  return row("NETWORK", "CARRIERS OR ERROR", "WHAT IT DOES") + rows.join("");
}

function parseUpstream(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const plain =
    url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash);
  return plain ? url : undefined;
}

function parseWhole(text: string, max: number): number | undefined {
  return /^\d+$/.test(text) && Number(text) <= max ? Number(text) : undefined;
}

async function readRoots(file: string): Promise<string> {
  const pem = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    throw new Error(`cannot read ${file} (${error.code})`);
  });
  if (!pem.includes("-----BEGIN CERTIFICATE-----")) {
    throw new Error(`${file} holds no PEM certificate`);
  }
  return pem;
}

async function run(network: Network, options: NetworkOptions): Promise<void> {
  const running = await network.start(options).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE"
      ? new Error(`port ${options.port} is in use; choose another with --port`)
      : error;
  });
  const stopped = untilStopped();
  let folder: string | undefined;
  try {
    const lines = [`listening on ${running.url}`];
    if (running.proxy) {
      lines.push(`proxy: ${running.proxy}`);
    }
    if (running.ca) {
      folder = await mkdtemp(join(tmpdir(), "towline-lab-"));
      await writeFile(join(folder, "ca.pem"), running.ca);
      lines.push(`ca: ${join(folder, "ca.pem")}`);
    }
    process.stderr.write(`${network.name} (${running.engine}): ${network.description}. Ctrl-C stops it.\n`);
    // One write, so that a script which has read the first line has the others too.
    process.stdout.write(`${lines.join("\n")}\n`);
    await stopped;
  } finally {
    await Promise.all([running.close(), folder && rm(folder, { recursive: true, force: true })]);
  }
}

/** Resolves on the first signal. A second one ends the process in the usual way. */
function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    const stop = () => {
      for (const signal of STOP_SIGNALS) {
        process.off(signal, stop);
      }
      resolve();
    };
    for (const signal of STOP_SIGNALS) {
      process.on(signal, stop);
    }
  });
}
