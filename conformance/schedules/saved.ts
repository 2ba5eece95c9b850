import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Role } from "../peer/wire.js";
import { isSchedule, type Schedule } from "./schedule.js";

/** All that a replay needs, apart from the subject. */
export interface Saved {
  readonly role: Role;
  readonly check: string;
  readonly network: string;
  /** For whatever the network does at random. */
  readonly seed: number;
  readonly schedule: Schedule;
}

/** Writes a schedule, by default to a new temporary folder, and gives the file's path. */
export function saveSchedule(saved: Saved, folder = mkdtempSync(join(tmpdir(), "towline-"))): string {
  const path = join(folder, `${saved.role}-${saved.check}-${saved.network}-${saved.seed}.json`);
  writeFileSync(path, `${JSON.stringify(saved, undefined, 2)}\n`);
  return path;
}

export function parseSaved(text: string): Saved {
  const { role, check, network, seed, schedule }: Partial<Record<keyof Saved, unknown>> =
    JSON.parse(text) ?? {};
  const named = typeof check === "string" && typeof network === "string" && typeof seed === "number";
  if ((role !== "client" && role !== "server") || !named || !isSchedule(schedule)) {
    throw new Error("it is not a saved schedule");
  }
  return { role, check, network, seed, schedule };
}
