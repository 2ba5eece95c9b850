import type { FuzzCounts } from "./fuzzer.js";
import { Measured } from "./memory.js";
import { HEAP_MIB, type Run } from "./run.js";

/** Feeds `size` generated inputs to the parsers. A crash ends the child, and a hang meets the run's time limit. */
export const fuzz: Run = async (fleet, tally, options) => {
  const fuzzer = new Measured("./fuzzer.js", { ...options, heapMib: HEAP_MIB });
  fleet.site.defer(() => fuzzer.stop());
  const targets = await fuzzer.next<Record<string, FuzzCounts>>();
  for (const [name, { refused }] of Object.entries(targets))
    tally.check(refused > 0, `${name} refused nothing`);
  return { targets };
};
