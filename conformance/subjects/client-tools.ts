import { CallStage, type DecideCall, type EndCall } from "../../gen/towline/conformance/v1/client_pb.js";
import type { Approve, JsonObject, Tool } from "../../reference-impl/client/index.js";
import { report } from "./stdio.js";

/** Tools and a user that do nothing until the runner tells them to. */
export class PuppetTools {
  readonly #questions = new Map<number, (approved: boolean) => void>();
  readonly #runs = new Map<number, (end: EndCall) => void>();

  readonly approve: Approve = ({ input }) =>
    new Promise((resolve) => this.#questions.set(tell(input, CallStage.ASKED), resolve));

  tool(name: string): Tool {
    return {
      name,
      description: "Waits for the runner",
      inputSchema: { type: "object" },
      run: (input, { signal }) =>
        new Promise((resolve, reject) => {
          const call = tell(input, CallStage.STARTED);
          const stop = () => tell(input, CallStage.TOLD_TO_STOP);
          signal.addEventListener("abort", stop);
          this.#runs.set(call, ({ text, fails }) => {
            signal.removeEventListener("abort", stop);
            if (fails) reject(new Error(text));
            else resolve(text);
          });
        }),
    };
  }

  decide({ call, approved }: DecideCall): undefined {
    this.#questions.get(call)?.(approved);
    this.#questions.delete(call);
  }

  end(end: EndCall): undefined {
    this.#runs.get(end.call)?.(end);
    this.#runs.delete(end.call);
  }
}

function tell(input: JsonObject, stage: CallStage): number {
  const call = Number(input.call ?? 0);
  report({ case: "call", value: { call, stage } });
  return call;
}
