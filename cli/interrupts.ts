import { constants } from "node:os";

export interface Interrupts {
  /** Aborted at the first Ctrl-C or the like, which also sets the exit status as a shell would. */
  readonly stop: AbortSignal;
  /** Aborted at the second. The process is not ended even then, or a stubborn command would outlive it. */
  readonly hurry: AbortSignal;
}

export function watchInterrupts(): Interrupts {
  const stop = new AbortController();
  const hurry = new AbortController();
  const interrupt = (signal: NodeJS.Signals): void => {
    if (!stop.signal.aborted) process.exitCode = 128 + constants.signals[signal];
    stop.abort();
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const) {
    process.on(signal, () => (stop.signal.aborted ? hurry.abort() : interrupt(signal)));
  }
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error: NodeJS.ErrnoException) =>
      error.code === "EPIPE" ? interrupt("SIGPIPE") : stop.abort(error),
    );
  }
  return { stop: stop.signal, hurry: hurry.signal };
}
