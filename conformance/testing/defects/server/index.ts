import { carrierDefects } from "./carriers.js";
import { channelDefects } from "./channels.js";
import { documentDefects } from "./documents.js";
import { exchangeDefects } from "./exchanges.js";
import { sessionDefects } from "./session.js";
import type { ServerDefect } from "./wrapping.js";

export { serverLapses } from "./lapses.js";

/** Subjects that break one MUST. */
export const serverDefects: readonly ServerDefect[] = [
  ...sessionDefects,
  ...channelDefects,
  ...carrierDefects,
  ...documentDefects,
  ...exchangeDefects,
];
