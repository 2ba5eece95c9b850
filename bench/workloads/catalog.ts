import type { Workload } from "../harness/workload.js";
import { blackHole } from "./black-hole.js";
import { burst } from "./burst.js";
import { diffLog } from "./diff-log.js";
import { doctor } from "./doctor.js";
import { firstToken } from "./first-token.js";
import { idleMemory } from "./idle-memory.js";
import { keystroke } from "./keystroke.js";
import { pacedFast, pacedWide } from "./paced.js";
import { pipe } from "./pipe.js";
import { reset, resetFar } from "./reset.js";
import { roundTrip } from "./round-trip.js";
import { startUp } from "./start-up.js";
import { suite } from "./suite.js";
import { toolCalls } from "./tool-calls.js";
import { uiThread } from "./ui-thread.js";
import { upload, uploadNear } from "./upload.js";
import { workerBurst } from "./worker-burst.js";

export const workloads: readonly Workload[] = [
  burst,
  pacedWide,
  pacedFast,
  roundTrip,
  upload,
  uploadNear,
  firstToken,
  reset,
  resetFar,
  blackHole,
  workerBurst,
  uiThread,
  keystroke,
  idleMemory,
  pipe,
  toolCalls,
  diffLog,
  startUp,
  doctor,
  suite,
];
