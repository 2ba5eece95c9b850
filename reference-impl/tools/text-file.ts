import { isUtf8 } from "node:buffer";
import { randomBytes } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { access, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Place, unlessMissing } from "./paths.js";

/** A named pipe must not block the open, and a link made since the path was checked must not be followed. */
const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;

export interface TextFile {
  /** Encodes to exactly the file's bytes, a byte order mark included. */
  readonly text: string;
  readonly stats: Stats;
}

export function checkRegular({ path }: Place, stats: Stats): void {
  if (!stats.isFile())
    throw new Error(`${path || "."} is ${stats.isDirectory() ? "a directory" : "not a regular file"}`);
}

export function checkSize({ path }: Place, bytes: number, maxBytes: number): void {
  if (bytes > maxBytes)
    throw new Error(`${path} is too large: ${bytes} bytes, and the limit is ${maxBytes / 2 ** 20} MiB`);
}

/** The file at a place, or nothing if there is none. Throws for whatever is not UTF-8 text. */
export async function readText(place: Place, maxBytes: number): Promise<TextFile | undefined> {
  const handle = await open(place.absolute, READ_FLAGS).catch(unlessMissing);
  if (!handle) return undefined;
  try {
    const stats = await handle.stat();
    checkRegular(place, stats);
    checkSize(place, stats.size, maxBytes);
    const bytes = await handle.readFile();
    if (!isUtf8(bytes) || bytes.includes(0))
      throw new Error(`${place.path} is not UTF-8 text: it is binary, or in another encoding`);
    return { text: bytes.toString(), stats };
  } finally {
    await handle.close();
  }
}

export async function readExisting(place: Place, maxBytes: number): Promise<TextFile> {
  const file = await readText(place, maxBytes);
  if (!file) throw new Error(`${place.path} does not exist`);
  return file;
}

async function writeNew(absolute: string, text: string, like: Stats | undefined): Promise<void> {
  const handle = await open(absolute, "wx", like ? 0o600 : 0o666);
  try {
    await handle.writeFile(text);
    if (like) {
      // Only root can give a file away. A member of its group can still keep that.
      await handle
        .chown(like.uid, like.gid)
        .catch(() => handle.chown(-1, like.gid))
        .catch(() => {});
      await handle.chmod(like.mode & 0o7777);
    }
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/**
 * Puts `text` at a place in one step, with the mode and owner of the file that it replaces. `lastCheck` runs once
 * the slow part is over, and can still stop the change by throwing.
 */
export async function writeAtomically(
  { absolute }: Place,
  text: string,
  replaced: Stats | undefined,
  lastCheck: () => Promise<void>,
): Promise<void> {
  // A rename would replace a read-only file without complaint.
  if (replaced) await access(absolute, constants.W_OK);
  else await mkdir(dirname(absolute), { recursive: true });
  const temporary = join(dirname(absolute), `.towline-${randomBytes(8).toString("hex")}.tmp`);
  try {
    await writeNew(temporary, text, replaced);
    await lastCheck();
    await rename(temporary, absolute);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}
