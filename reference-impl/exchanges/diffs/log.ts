import type { IdentifiedDiff } from "./diff.js";

/** Names one log. */
export interface LogKey {
  readonly principal: string;
  readonly workspace: string;
}

export interface LoggedDiff extends IdentifiedDiff {
  /** Its place in the log, from 1 with no gaps. */
  readonly version: number;
  readonly recordedAt: Date;
}

/** Where a server keeps diffs. Several servers may share one. */
export interface DiffLog {
  /**
   * Records diffs in order, and resolves to their versions once they are durable (DIF-4). One whose id the log already
   * has keeps its version, and is not recorded again (DIF-5).
   */
  append(key: LogKey, diffs: readonly IdentifiedDiff[]): Promise<number[]>;
  /** The diffs whose version is above `after`, in order. */
  read(key: LogKey, after?: number): AsyncIterable<LoggedDiff>;
  /** Every log that has a diff. */
  keys(): Promise<LogKey[]>;
  close(): Promise<void>;
}
