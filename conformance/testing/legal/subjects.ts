import { setTimeout as delay } from "node:timers/promises";
import { Carrier } from "../../../gen/towline/v1/session_pb.js";
import { connect } from "../../../reference-impl/client/index.js";
import { createServer } from "../../../reference-impl/server/index.js";
import { Sessions } from "../../../reference-impl/server/sessions.js";
import type { ClientAdapterOptions } from "../../subjects/client-adapter.js";
import type { ServerAdapterOptions } from "../../subjects/server-adapter.js";
import { framesOnPoll } from "./frames-on-poll.js";
import {
  dropsEarlyFrames,
  type Habit,
  lazyAcks,
  oneFrameABatch,
  tinyFragments,
  unknownFields,
} from "./habits.js";
import { snakeCaseMessages, speaksJson } from "./json.js";

/** An unusual subject that breaks no rule, and so has to pass. */
export interface LegalSubject<Options> {
  readonly description: string;
  /** Called once, in the subject's process. It calls `shown` whenever the subject really is unusual. */
  apply(shown: () => void): Promise<Partial<Options>>;
}

const SLOW_START_MS = 1500;

function having<Options>(
  description: string,
  habit: Habit,
  options: Partial<Options> = {},
): LegalSubject<Options> {
  return {
    description,
    async apply(shown) {
      habit(shown);
      return options;
    },
  };
}

function eitherRole<Options>(): Record<string, LegalSubject<Options>> {
  return {
    "one-frame-a-batch": having("sends one frame a batch", oneFrameABatch),
    "tiny-fragments": having("sends fragments of three bytes", tinyFragments),
    "lazy-acks": having("acknowledges late, mostly after a repeat", lazyAcks),
    "drops-early-frames": having("drops every frame that is beyond a gap", dropsEarlyFrames),
    "unknown-fields": having("adds unknown fields to batches, frames and messages", unknownFields),
  };
}

export const legalClients: Record<string, LegalSubject<ClientAdapterOptions>> = {
  "poll-only": having("has only `poll`, documents and completions", (shown) => shown(), {
    carriers: ["poll"],
    exchanges: ["document", "completion"],
  }),
  "frames-on-poll": {
    description: "sends its frames in `Poll` calls, and only signals by `Append`",
    apply: async (shown) => framesOnPoll(shown),
  },
  "grpc-only": having<ClientAdapterOptions>("has only `duplex`, in gRPC", (shown) => shown(), {
    carriers: ["duplex"],
    connect: (url, options) => connect(url, { ...options, duplexProtocol: "grpc" }),
  }),
  json: having("speaks JSON throughout, with snake case, numeric enums and default values", speaksJson, {
    carriers: ["sse", "poll"],
  }),
  ...eitherRole(),
  "slow-start": {
    description: "is slow to say hello, and slow to open its first session",
    async apply(shown) {
      await delay(SLOW_START_MS);
      let warm: Promise<void> | undefined;
      return {
        async connect(url, options) {
          warm ??= delay(SLOW_START_MS).then(shown);
          await warm;
          return connect(url, options);
        },
      };
    },
  },
};

const offersOnlyPoll: Habit = (shown) => {
  const { open } = Sessions.prototype;
  Sessions.prototype.open = function (...args) {
    shown();
    return { ...open.apply(this, args), carriers: [Carrier.POLL] };
  };
};

export const legalServers: Record<string, LegalSubject<ServerAdapterOptions>> = {
  "poll-only": having("offers only `poll`", offersOnlyPoll, { carriers: ["poll"] }),
  json: having("writes JSON messages with white space and snake case", snakeCaseMessages),
  ...eitherRole(),
  "slow-start": {
    description: "is slow to say hello, and slow to listen",
    async apply(shown) {
      await delay(SLOW_START_MS);
      return {
        createServer: (options) => ({
          listen: () =>
            delay(SLOW_START_MS)
              .then(shown)
              .then(() => createServer(options).listen()),
        }),
      };
    },
  },
};
