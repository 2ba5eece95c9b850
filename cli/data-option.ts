import { InvalidArgumentError, Option } from "commander";
import envPaths from "env-paths";

function parseFolder(text: string): string {
  if (text === "") throw new InvalidArgumentError("Name a folder.");
  return text;
}

/** Where the server keeps its diff log, for the commands that write and read it. */
export function dataOption(): Option {
  return new Option("--data <dir>", "the folder of the diff log")
    .env("TOWLINE_DATA")
    .argParser(parseFolder)
    .default(envPaths("towline", { suffix: "" }).data);
}

/** Takes the place of `--data`. The variable keeps a password out of the list of processes. */
export function redisOption(description: string): Option {
  return new Option("--redis <url>", description).env("TOWLINE_REDIS");
}
