import type { Anchor } from "../../../gen/towline/v1/text_pb.js";
import type { Range } from "./edits.js";
import type { Rope } from "./rope.js";

/** One version of one opening of a document. */
export interface Revision {
  /** The id of the document's channel. */
  readonly opening: number;
  readonly version: number;
  readonly rope: Rope;
}

export function anchorAt({ opening, version, rope }: Revision, { start, end }: Range): Anchor {
  const range = { $typeName: "towline.v1.Range", start, end } as const;
  return {
    $typeName: "towline.v1.Anchor",
    document: opening,
    version,
    length: rope.length,
    crc32: rope.crc32,
    range,
  };
}

/** Whether the anchor names exactly this text. Its range is not looked at. */
export function names(anchor: Anchor, { opening, version, rope }: Revision): boolean {
  return (
    anchor.document === opening &&
    anchor.version === version &&
    anchor.length === rope.length &&
    anchor.crc32 === rope.crc32
  );
}
