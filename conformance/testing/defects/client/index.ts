import { carrierDefects } from "./carriers.js";
import { channelDefects } from "./channels.js";
import { documentDefects } from "./documents.js";
import { exchangeDefects } from "./exchanges.js";
import { sessionDefects } from "./session.js";
import type { ClientDefect } from "./wrapping.js";

export { clientLapses } from "./lapses.js";

/** Subjects that break one MUST. */
export const clientDefects: readonly ClientDefect[] = [
  ...sessionDefects,
  ...channelDefects,
  ...carrierDefects,
  ...documentDefects,
  ...exchangeDefects,
];
