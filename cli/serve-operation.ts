import { type Command, InvalidArgumentError, Option } from "commander";
import {
  joinCluster,
  openRedisDiffLog,
  openSqliteDiffLog,
  openTelemetry,
  type ServerOptions,
} from "../reference-impl/server/index.js";
import { settleQuotas } from "../reference-impl/server/quotas.js";
import { DEFAULT_GRACE_MS } from "../reference-impl/server/server.js";
import { messageOf } from "../reference-impl/session/errors.js";
import { dataOption, redisOption } from "./data-option.js";

const MAX_UNWRITTEN_BYTES = 1024 * 1024;

export interface OperationFlags {
  readonly data: string;
  readonly redis?: string;
  readonly grace: number;
  readonly quota?: Readonly<Record<string, number>>;
  readonly logLevel: string;
  readonly logErrorMessages?: boolean;
  readonly telemetry?: boolean;
}

function parseSeconds(text: string): number {
  if (!/^\d{1,6}(\.\d+)?$/.test(text)) throw new InvalidArgumentError("Give a number of seconds.");
  return Number(text);
}

function parseQuota(text: string, earlier: OperationFlags["quota"]): Record<string, number> {
  const [, name, value] = /^(\w+)=(\d+)$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Write it as NAME=NUMBER.");
  const quota = { [name]: Number(value) };
  try {
    settleQuotas(quota);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
  return { ...earlier, ...quota };
}

/** The flags that say where a server keeps its state, what it allows, and what it reports. */
export function addOperationOptions(command: Command): Command {
  return command
    .addOption(dataOption())
    .addOption(redisOption("be one of several nodes, which share this Redis or Valkey and keep diffs in it"))
    .option(
      "--grace <seconds>",
      "how long open work may go on after SIGTERM",
      parseSeconds,
      DEFAULT_GRACE_MS / 1000,
    )
    .option("--quota <name=number>", "replace one quota, such as sessions=20000", parseQuota)
    .addOption(
      new Option("--log-level <level>", "the least that is logged, as JSON lines on stderr")
        .choices(["debug", "info", "warn", "error", "silent"])
        .default("info"),
    )
    .option("--log-error-messages", "log the messages of errors too, though they may quote source text")
    .option("--telemetry", "report to the OpenTelemetry SDK that node --import has registered");
}

/** Opens what the flags name. The caller closes `diffs`, and the server leaves the cluster. */
export async function operationOf(flags: OperationFlags): Promise<Omit<ServerOptions, "authenticate">> {
  const { pino, destination, stdTimeFunctions } = await import("pino");
  const logger = pino(
    {
      level: flags.logLevel,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    // A log that cannot be written, on a full disk or a closed pipe, loses lines and must not stop the server.
    destination({ fd: 2, sync: true, maxLength: MAX_UNWRITTEN_BYTES }).on("error", () => {}),
  );
  process.stderr.on("error", () => {});
  const { redis } = flags;
  const telemetry = flags.telemetry ? await openTelemetry() : undefined;
  const diffs = redis ? await openRedisDiffLog(redis, { logger }) : await openSqliteDiffLog(flags.data);
  try {
    return {
      logger,
      telemetry,
      diffs,
      quotas: flags.quota,
      cluster: redis ? await joinCluster(redis, { logger }) : undefined,
      onError: flags.logErrorMessages ? (err) => logger.error({ err }, "a handler failed") : undefined,
    };
  } catch (error) {
    await diffs.close();
    throw error;
  }
}
