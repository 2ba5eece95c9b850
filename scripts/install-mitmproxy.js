// Installs mitmproxy in .cache/mitmproxy, unless it is there or on PATH, with whichever installer works.
// With --optional, a failure is only a warning outside CI: the tests that need mitmproxy are then skipped.
import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const VERSION = "12.2.1";
const prefix = fileURLToPath(new URL("../.cache/mitmproxy", import.meta.url));
const bin = join(prefix, process.platform === "win32" ? "Scripts" : "bin");
const python = join(bin, "python");

const conda = (tool) => [
  [
    tool,
    "create",
    "-q",
    "-y",
    "-p",
    prefix,
    "--override-channels",
    "-c",
    "conda-forge",
    `mitmproxy=${VERSION}`,
  ],
];
// mitmproxy 12 needs Python 3.12. On 3.10 and 3.11 pip takes mitmproxy 11.0, which behaves alike here.
const venv = (tool) => [
  [tool, "-m", "venv", prefix],
  [python, "-m", "pip", "install", "-q", `mitmproxy>=11,<=${VERSION}`],
];
const installers = [
  conda("micromamba"),
  [
    ["uv", "venv", "-q", "--python", ">=3.12", prefix],
    ["uv", "pip", "install", "-q", "--python", prefix, `mitmproxy==${VERSION}`],
  ],
  conda("mamba"),
  conda("conda"),
  venv("python3"),
  venv("python"),
];

const works = (program) => spawnSync(program, ["--version"], { stdio: "ignore" }).status === 0;
const run = ([program, ...args]) => spawnSync(program, args, { stdio: ["ignore", 2, 2] }).status === 0;
const clear = () => rmSync(prefix, { recursive: true, force: true });

function install(steps) {
  const [[tool]] = steps;
  if (!works(tool)) {
    return false;
  }
  console.error(`Installing mitmproxy in .cache/mitmproxy with ${tool}`);
  clear();
  return steps.every(run) && works(join(bin, "mitmdump"));
}

if (!works("mitmdump") && !works(join(bin, "mitmdump")) && !installers.some(install)) {
  clear();
  console.error(
    "Could not install mitmproxy. Install micromamba, uv, conda or Python 3.10+ with venv, and run " +
      "`npm run install-mitmproxy`. Or put mitmdump on PATH, or start a container engine.",
  );
  process.exitCode = process.argv.includes("--optional") && process.env.CI !== "true" ? 0 : 1;
}
