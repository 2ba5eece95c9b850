// The editor's side of ui-thread.ts. It has a file of its own because it is bundled for a page.
import { connect, TextBuffer } from "towline/client";
import { expectSame, sampleText, TokenCheck } from "../harness/tokens.js";

export interface Script {
  readonly url: string;
  readonly token: string;
  readonly length: number;
  readonly keystrokes: number;
  readonly completionTokens: number;
  readonly taskTokens: number;
}

/** Runs `next` as a task of its own, as soon as the thread is free. */
type Yield = (next: () => void) => void;

function byMessage(): Yield {
  const { port1, port2 } = new MessageChannel();
  return (next) => {
    port1.onmessage = next;
    port2.postMessage(0);
  };
}

/** The longest that the thread was kept from an empty task while `work` ran. No task was longer. */
async function longestHold(soon: Yield, work: () => Promise<void>): Promise<number> {
  await new Promise<void>(soon);
  let longest = 0;
  let working = true;
  const beat = async (): Promise<void> => {
    for (let last = performance.now(); working; ) {
      await new Promise<void>(soon);
      const time = performance.now();
      longest = Math.max(longest, time - last);
      last = time;
    }
  };
  await Promise.all([beat(), work().finally(() => (working = false))]);
  return longest;
}

export async function edit(script: Script, soon: Yield = byMessage()) {
  const client = await connect(script.url, { token: script.token });
  // One character beyond Latin-1, as most large files have, doubles the string's size in the engine.
  const buffer = new TextBuffer("file:///large.ts", ["// →\n", sampleText(script.length - 5)].join(""));
  let document: ReturnType<typeof client.open>;
  const complete = async (offset: number): Promise<void> => {
    const check = new TokenCheck(offset);
    const suggestion = await document.complete(offset, { onChunk: check.take });
    expectSame("whether the completion is fresh", suggestion !== undefined, true);
    check.end(script.completionTokens);
  };
  const opening = await longestHold(soon, () => {
    document = client.open(buffer);
    return complete(0);
  });
  const typing = await longestHold(soon, async () => {
    for (let at = script.length >> 1, left = script.keystrokes; left > 0; left--) {
      buffer.replace(at, at++, "a");
      await complete(at);
    }
  });
  const streaming = await longestHold(soon, async () => {
    const check = new TokenCheck(0);
    for await (const event of client.task("Explain")) if (event.type === "text") check.take(event.text);
    check.end(script.taskTokens);
  });
  await client.close();
  return { longest: Math.max(opening, typing, streaming), opening, typing, streaming };
}
