import { once } from "node:events";
import type { Writable } from "node:stream";
import { Command } from "commander";
import { connect, type Pipe } from "../reference-impl/client/index.js";
import { type ClientFlags, clientCommand, connectOptions } from "./client-options.js";
import { watchInterrupts } from "./interrupts.js";

async function write(stream: Writable, bytes: Uint8Array): Promise<void> {
  if (!stream.write(bytes)) await once(stream, "drain");
}

async function feed(pipe: Pipe): Promise<void> {
  for await (const bytes of process.stdin) await pipe.write(bytes as Uint8Array);
  pipe.end();
}

async function run(url: URL, name: string, flags: ClientFlags): Promise<void> {
  const client = await connect(url, await connectOptions(flags));
  const { stop } = watchInterrupts();
  const unreadable = new AbortController();
  stop.addEventListener("abort", () => {
    // Output that nobody reads would keep the process alive.
    if (process.exitCode !== undefined) void client.close().then(() => process.exit());
  });
  try {
    const pipe = await client.pipe(name, {
      signal: AbortSignal.any([stop, unreadable.signal]),
      onErrorOutput: (bytes) => write(process.stderr, bytes),
    });
    // Once the service is done, its status is what matters, not the input that it left unread.
    feed(pipe).catch((error: unknown) => pipe.status === undefined && unreadable.abort(error));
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
    .argument("<name>", "a name given to towline serve --pipe")
    .action(run);
}
