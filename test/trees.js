import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** Keeps the user's settings, and any repository around the scratch folder, away from `git`. */
export const GIT_ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: devNull,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CEILING_DIRECTORIES: tmpdir(),
};

export function skipWithoutGit(skip) {
  skip(
    !process.env.CI && spawnSync("git", ["--version"]).error !== undefined,
    "install git with your package manager",
  );
}

/** Writes `{ [path]: { text, executable } }` into a folder, and gives the folder. */
export function writeTree(folder, tree) {
  for (const [path, { text, executable }] of Object.entries(tree)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { mode: executable ? 0o755 : 0o644 });
  }
  return folder;
}

/** The files under a folder, in the form that `writeTree` takes. */
export function readTree(folder) {
  const tree = {};
  for (const path of readdirSync(folder, { recursive: true })) {
    const stats = statSync(join(folder, path));
    if (stats.isFile())
      tree[path] = { text: readFileSync(join(folder, path), "utf8"), executable: (stats.mode & 0o100) !== 0 };
  }
  return tree;
}
