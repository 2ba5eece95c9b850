import { EventEmitter, once, setMaxListeners } from "node:events";
import { fromJsonString } from "@bufbuild/protobuf";
import { type Action, ScriptSchema } from "../../gen/towline/conformance/v1/server_pb.js";
import { Outcome } from "../../gen/towline/v1/tool_pb.js";
import type {
  AgentDocument,
  CompletionRequest,
  PipeService,
  TaskRequest,
  ToolResult,
} from "../../reference-impl/server/index.js";
import { report } from "./stdio.js";

export type Producer = (
  request: Pick<CompletionRequest, "offset" | "signal"> & {
    readonly document: Pick<AgentDocument, "uri" | "text" | "slice">;
  },
) => AsyncGenerator<string>;

const OUTCOMES: Record<ToolResult["outcome"], Outcome> = {
  success: Outcome.SUCCESS,
  failure: Outcome.FAILURE,
  denied: Outcome.DENIED,
  cancelled: Outcome.CANCELLED,
  unknown: Outcome.UNKNOWN,
};

const openGates = new Map<string, number>();
const releases = new EventEmitter().setMaxListeners(0);

export function release(run: string, gates: number): void {
  openGates.set(run, gates);
  releases.emit(run);
}

/** Runs a script's gates and failures, and gives each other action with the run's name. */
async function* perform(
  place: string,
  line: string,
  signal: AbortSignal,
): AsyncGenerator<[Action["verb"], string]> {
  const { id, actions } = fromJsonString(ScriptSchema, line);
  const run = `${place}#${id}`;
  let started = 0;
  let gates = 0;
  try {
    for (const { verb } of actions) {
      signal.throwIfAborted();
      started++;
      if (verb.case === "gate") {
        report({ case: "gated", value: { run } });
        for (gates++; (openGates.get(run) ?? 0) < gates; ) {
          await once(releases, run, { signal });
        }
      } else if (verb.case === "fail") {
        throw new Error(verb.value);
      } else if (verb.case === "sayUnits") {
        yield [{ case: "say", value: String.fromCharCode(...verb.value.units) }, run];
      } else {
        yield [verb, run];
      }
    }
  } finally {
    report({ case: "stopped", value: { run, finished: started === actions.length } });
  }
}

export const complete: Producer = async function* ({ document, offset, signal }) {
  for await (const [verb] of perform(document.uri, document.slice(offset).split("\n", 1)[0] ?? "", signal)) {
    yield verb.case === "say" ? verb.value : document.text;
  }
};

export async function task({ prompt, signal, tools, say, plan }: TaskRequest): Promise<void> {
  const calls = new AbortController();
  setMaxListeners(0, calls.signal);
  const call = async (run: string, name: string): Promise<void> => {
    const { outcome, text } = await tools
      .call(name, {}, { signal: calls.signal })
      .catch((error: unknown): ToolResult => ({ outcome: "failure", text: String(error) }));
    report({ case: "called", value: { run, name, outcome: OUTCOMES[outcome], text } });
  };
  for await (const [verb, run] of perform("task", prompt, signal)) {
    if (verb.case === "say") {
      await say(verb.value);
    } else if (verb.case === "plan") {
      await plan([verb.value]);
    } else if (verb.case === "call") {
      void call(run, verb.value);
    } else if (verb.case === "cancelCalls") {
      calls.abort();
    }
  }
}

export const pipes: Record<"echo" | "flood" | "hold", PipeService<unknown>> = {
  async echo({ input, write, writeError }) {
    for await (const bytes of input) {
      await write(bytes);
    }
    await writeError(Buffer.from("end"));
    return 3;
  },
  async flood({ write, signal }) {
    const bytes = new Uint8Array(4096);
    while (!signal.aborted) {
      await write(bytes);
    }
    return 0;
  },
  async hold({ signal }) {
    report({ case: "gated", value: { run: "hold" } });
    if (!signal.aborted) {
      await once(signal, "abort");
    }
    report({ case: "stopped", value: { run: "hold" } });
    return 0;
  },
};
