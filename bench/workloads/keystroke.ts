import { MessageChannel } from "node:worker_threads";
import { connectWorker, type Edit, type EditorBuffer } from "towline/client";
import { type AgentDocument, serveWorker } from "towline/worker";
import { TextDocument } from "vscode-languageserver-textdocument";
import { now } from "../harness/streams.js";
import { expectSame, sampleText } from "../harness/tokens.js";
import type { Contender, Workload } from "../harness/workload.js";

const LINE = "const total = items.map(priceOf).length;";
const URI = "file:///typed.ts";
const PEER = "textdocument";

/** A buffer in which a line is typed at the middle and then rubbed out. An edit costs it nothing. */
class Typist implements EditorBuffer {
  readonly uri = URI;
  readonly home: number;
  readonly #text: string;
  #keystrokes = 0;
  #typed = 0;
  #joined: string | undefined;
  #listener: ((edits: readonly Edit[]) => void) | undefined;

  constructor(length: number) {
    this.#text = sampleText(length);
    this.home = length >> 1;
  }

  press(): Edit {
    const at = this.home + this.#typed;
    const typing = this.#keystrokes++ % (2 * LINE.length) < LINE.length;
    const edit = typing
      ? { start: at, end: at, text: LINE.charAt(this.#typed) }
      : { start: at - 1, end: at, text: "" };
    this.#typed += typing ? 1 : -1;
    this.#joined = undefined;
    this.#listener?.([edit]);
    return edit;
  }

  getText(): string {
    this.#joined ??=
      this.#text.slice(0, this.home) + LINE.slice(0, this.#typed) + this.#text.slice(this.home);
    return this.#joined;
  }

  applyEdits(): void {
    throw new Error("only the typist edits this buffer");
  }

  onChange(listener: (edits: readonly Edit[]) => void): () => void {
    this.#listener = listener;
    return () => (this.#listener = undefined);
  }
}

async function microsecondsEach(ms: number, step: () => unknown): Promise<number> {
  const start = now();
  let steps = 0;
  do {
    await step();
    steps++;
  } while (now() - start < ms);
  return (1000 * (now() - start)) / steps;
}

/** Both ends share this thread, so the time of a keystroke is the work of the two together. */
export async function mirrored(length: number) {
  const typist = new Typist(length);
  const { port1, port2 } = new MessageChannel();
  let arrived: (document: AgentDocument) => void;
  const mirror = () => new Promise<AgentDocument>((resolve) => (arrived = resolve));
  serveWorker(port2, {
    onChange: ({ document }) => arrived(document),
    complete: ({ document }) => String(document.length),
  });
  const document = (await connectWorker(() => port1)).open(typist);
  let latest = await mirror();
  const press = async (): Promise<void> => {
    typist.press();
    latest = await mirror();
  };
  const complete = async (): Promise<void> => {
    typist.press();
    const suggestion = await document.complete(typist.home);
    expectSame("the completion", suggestion?.edits[0]?.text, String(typist.getText().length));
  };
  return {
    async run(ms: number) {
      const keystroke = await microsecondsEach(ms, press);
      expectSame("the mirror", latest.text, typist.getText());
      return { keystroke, completion: await microsecondsEach(ms / 2, complete) };
    },
  };
}

export async function updated(length: number) {
  const typist = new Typist(length);
  const document = TextDocument.create(URI, "typescript", 0, typist.getText());
  const { line, character } = document.positionAt(typist.home);
  const position = (offset: number) => ({ line, character: character + offset - typist.home });
  const press = (): void => {
    const { start, end, text } = typist.press();
    const range = { start: position(start), end: position(end) };
    TextDocument.update(document, [{ range, text }], document.version + 1);
  };
  return {
    async run(ms: number) {
      const keystroke = await microsecondsEach(ms, press);
      expectSame("the document", document.getText(), typist.getText());
      return { keystroke };
    },
  };
}

function sized(label: string, length: number): Contender[] {
  return ["towline", PEER].map((peer) => ({
    name: `${peer} ${label}`,
    peer,
    async start(stage) {
      const role: typeof updated = peer === PEER ? updated : mirrored;
      const editor = await stage.spawn(import.meta.url, role, [stage.size(length, length >> 4)]);
      return () => editor.run(stage.size(300, 20));
    },
  }));
}

const subject = "towline 10 MiB";

export const keystroke: Workload = {
  name: "keystroke",
  title: "One keystroke, until the mirror has it",
  metrics: {
    keystroke: { label: "keystroke", unit: "µs" },
    completion: { label: "with a completion and the buffer's getText", unit: "µs" },
  },
  rounds: 5,
  targets: [
    { subject, metric: "keystroke", versus: ["times", "towline 10 KiB"], bound: ["at most", 2] },
    { subject, metric: "keystroke", versus: ["sooner", `${PEER} 10 MiB`], bound: ["at least", 10] },
  ],
  contenders: [...sized("10 KiB", 10 << 10), ...sized("10 MiB", 10 << 20)],
};
