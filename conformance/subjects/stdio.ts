import { connect } from "node:net";
import { createInterface } from "node:readline";
import { create, fromJsonString, type MessageInitShape, toJsonString } from "@bufbuild/protobuf";
import {
  type Command,
  CommandSchema,
  type HelloSchema,
  ReportSchema,
} from "../../gen/towline/conformance/v1/adapter_pb.js";

export type Answer = { readonly text?: string; readonly url?: string } | undefined;

/** With `--socket`, the lines travel on a loopback connection in place of stdin and stdout. */
const port = Number(process.env.TOWLINE_ADAPTER_PORT);
const socket = port ? connect({ port, host: "127.0.0.1", noDelay: true }) : undefined;

export function report(event: MessageInitShape<typeof ReportSchema>["event"]): void {
  (socket ?? process.stdout).write(`${toJsonString(ReportSchema, create(ReportSchema, { event }))}\n`);
}

/** Says hello, answers each command with what `perform` gives or throws, and exits when its input ends. */
export async function runAdapter(
  hello: MessageInitShape<typeof HelloSchema>,
  perform: (verb: Command["verb"]) => Promise<Answer>,
): Promise<void> {
  report({ case: "hello", value: hello });
  for await (const line of createInterface({ input: socket ?? process.stdin })) {
    const { id, verb } = fromJsonString(CommandSchema, line);
    const answer = await perform(verb).catch((error: unknown) => ({ error: String(error) }));
    report({ case: "done", value: { id, ...answer } });
  }
  process.exit();
}
