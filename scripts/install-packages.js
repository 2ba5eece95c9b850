// Runs `npm ci` unless node_modules already holds what the lock file names. Uses only Node, as it runs first.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

// An argument names a folder that has a lock file of its own, such as site.
const root = join(fileURLToPath(new URL("..", import.meta.url)), process.argv[2] ?? "");
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function isInstalled([folder, { version, optional }]) {
  const manifest = join(root, folder, "package.json");
  // Optional packages are mostly binaries for other platforms.
  return existsSync(manifest) ? folder === "" || readJson(manifest).version === version : optional;
}

if (!Object.entries(readJson(join(root, "package-lock.json")).packages).every(isInstalled)) {
  console.error("Installing npm packages");
  // Progress goes to stderr, since stdout is for results. The shell finds npm.cmd on Windows.
  const options = { cwd: root, stdio: ["ignore", 2, 2], shell: true };
  process.exitCode = spawnSync("npm ci --include=dev --no-audit --no-fund", options).status ?? 1;
}
