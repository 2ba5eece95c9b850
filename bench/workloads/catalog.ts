import type { Workload } from "../harness/workload.js";
import { burst } from "./burst.js";
import { idleMemory } from "./idle-memory.js";
import { pacedFast, pacedWide } from "./paced.js";
import { roundTrip } from "./round-trip.js";

export const workloads: readonly Workload[] = [burst, pacedWide, pacedFast, roundTrip, idleMemory];
