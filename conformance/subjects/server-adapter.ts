import { EventEmitter, once } from "node:events";
import { fromJsonString } from "@bufbuild/protobuf";
import { Role } from "../../gen/towline/conformance/v1/adapter_pb.js";
import { ScriptSchema } from "../../gen/towline/conformance/v1/server_pb.js";
import {
  type AgentDocument,
  type CompletionRequest,
  type Server,
  type ServerOptions,
  sharedToken,
} from "../../reference-impl/server/index.js";
import type { CarrierName } from "../networks/network.js";
import { CARRIERS } from "../peer/wire.js";
import { report, runAdapter } from "./stdio.js";

export type Producer = (
  request: Pick<CompletionRequest, "offset" | "signal"> & {
    readonly document: Pick<AgentDocument, "uri" | "text" | "slice">;
  },
) => AsyncGenerator<string>;

export interface ServerAdapterOptions {
  readonly name: string;
  readonly carriers: readonly CarrierName[];
  createServer(options: ServerOptions & { readonly complete: Producer }): Pick<Server, "listen">;
}

/** Runs the adapter of a server that has the reference's API. */
export function runServerAdapter({ name, carriers, createServer }: ServerAdapterOptions): Promise<void> {
  const openGates = new Map<string, number>();
  const releases = new EventEmitter().setMaxListeners(0);

  const complete: Producer = async function* ({ document, offset, signal }) {
    const { id, actions } = fromJsonString(ScriptSchema, document.slice(offset).split("\n", 1)[0] ?? "");
    const run = `${document.uri}#${id}`;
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
        } else {
          yield verb.case === "say" ? verb.value : document.text;
        }
      }
    } finally {
      report({ case: "stopped", value: { run, finished: started === actions.length } });
    }
  };

  const hello = {
    name,
    role: Role.SERVER,
    carriers: carriers.map((one) => CARRIERS[one]),
    exchanges: ["document", "completion"],
  };
  return runAdapter(hello, async (verb) => {
    switch (verb.case) {
      case "sync":
        return;
      case "serve":
        // Scripts fail on purpose, so what they throw is not worth a log.
        return createServer({
          authenticate: sharedToken(verb.value.token),
          complete,
          onError: () => {},
        }).listen();
      case "release":
        openGates.set(verb.value.run, verb.value.gates);
        releases.emit(verb.value.run);
        return;
      default:
        throw new Error(`a server has no verb ${verb.case}`);
    }
  });
}
