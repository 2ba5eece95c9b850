import { once } from "node:events";
import { constants } from "node:os";
import type { Writable } from "node:stream";
import { Command } from "commander";
import { connect, type Pipe } from "../reference-impl/client/index.js";
import { type ClientFlags, clientCommand, connectOptions } from "./client-options.js";

async function write(stream: Writable, bytes: Uint8Array): Promise<void> {
  if (!stream.write(bytes)) await once(stream, "drain");
}

async function feed(pipe: Pipe): Promise<void> {
  for await (const bytes of process.stdin) await pipe.write(bytes as Uint8Array);
  pipe.end();
}

async function run(url: URL, name: string, flags: ClientFlags): Promise<void> {
  const client = await connect(url, await connectOptions(flags));
  const stop = new AbortController();
  const interrupt = (signal: NodeJS.Signals): void => {
    process.exitCode = 128 + constants.signals[signal];
    stop.abort();
    // Output that nobody reads would keep the process alive.
    void client.close().then(() => process.exit());
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.once(signal, interrupt);
  process.stdout.on("error", (error: NodeJS.ErrnoException) =>
    error.code === "EPIPE" ? interrupt("SIGPIPE") : stop.abort(error),
  );
  try {
    const pipe = await client.pipe(name, {
      signal: stop.signal,
      onErrorOutput: (bytes) => write(process.stderr, bytes),
    });
    // Once the service is done, its status is what matters, not the input that it left unread.
    feed(pipe).catch((error: unknown) => pipe.status === undefined && stop.abort(error));
    for await (const bytes of pipe) await write(process.stdout, bytes);
    process.exitCode = Math.min(pipe.status ?? 1, 255);
  } catch (error) {
    if (process.exitCode === undefined) throw error;
  } finally {
    process.stdin.destroy();
    await client.close();
  }
}

export function pipeCommand(): Command {
  return clientCommand(new Command("pipe"))
    .description("join stdin and stdout to the server's command of that name, and exit with its status")
    .argument("<name>", "a name given to towline serve --pipe")
    .action(run);
}
