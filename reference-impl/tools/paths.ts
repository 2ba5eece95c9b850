import type { Stats } from "node:fs";
import { lstat, readlink, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

const MAX_LINKS = 40;
/** The names under which some file system opens `.git`. */
const GIT_FOLDER = /(^|\/)(\.git|git~1)[. ]*(\/|:|$)/i;

/** A place in the workspace, with no symbolic link in its path. Nothing need be there. */
export interface Place {
  readonly absolute: string;
  /** From the root, with `/` between its parts. Empty for the root itself. */
  readonly path: string;
}

/** For `catch`: gives nothing if the error says that there is no such file. */
export function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
}

export function entryAt(absolute: string): Promise<Stats | undefined> {
  return lstat(absolute).catch(unlessMissing);
}

/** Like `realpath`, but for a file that is still to be made too, even at the end of a dangling link. */
async function destination(absolute: string, links: { left: number }): Promise<string> {
  const real = await realpath(absolute).catch(unlessMissing);
  if (real !== undefined || dirname(absolute) === absolute) return real ?? absolute;
  const parent = await destination(dirname(absolute), links);
  const entry = join(parent, basename(absolute));
  if (!(await entryAt(entry))?.isSymbolicLink()) return entry;
  if (--links.left < 0) throw new Error(`${entry} is a loop of symbolic links`);
  return destination(resolve(parent, await readlink(entry)), links);
}

/** Where `given` leads from `root`, which is a real path. Throws if that is outside the workspace or in `.git`. */
export async function locate(root: string, given: string): Promise<Place> {
  const absolute = await destination(resolve(root, given), { left: MAX_LINKS });
  const path = relative(root, absolute).split(sep).join("/");
  if (path === ".." || path.startsWith("../") || isAbsolute(path))
    throw new Error(`${given} is outside the workspace`);
  // Git runs what its hooks and configuration name, so leave to write there would be leave to run commands.
  if (GIT_FOLDER.test(path)) throw new Error(`${given} is in .git, which the file tools leave alone`);
  return { absolute, path };
}

/** Like `locate`, for an operation on the name itself, which must not reach through a link to another file. */
export async function locateEntry(root: string, given: string): Promise<Place> {
  const place = await locate(root, given);
  if ((await entryAt(resolve(root, given)))?.isSymbolicLink())
    throw new Error(
      `${given} is a symbolic link to ${place.path || "."}: use a command to move or delete a link`,
    );
  return place;
}
