import { type ClientState, connectWorker } from "../../dist/reference-impl/client/index.js";
import { bindFaults } from "./controls.js";
import { bufferOf, createEditor } from "./editor.js";
import { FaultyPort } from "./faulty-port.js";
import { type Parts, partsOf } from "./parts.js";
import { FIRST_TEXT } from "./script.js";
import { Suggester } from "./suggester.js";
import { Timeline } from "./timeline.js";
import { Wiretap } from "./wiretap.js";

function showBadge(badge: HTMLElement, text: string, good: boolean): void {
  if (badge.textContent !== text) badge.textContent = text;
  badge.classList.toggle("good", good);
}

function showState(part: Parts, { status, error }: ClientState): void {
  showBadge(part("state"), error ? `${status}: ${error.message}` : status, status === "connected");
}

/** Brings playground.html to life, until `signal` is aborted. */
export async function startPlayground(root: HTMLElement, signal: AbortSignal): Promise<void> {
  const part = partsOf(root);
  const faults = bindFaults(part);
  const timeline = new Timeline(part);
  const view = createEditor(part("editor"), FIRST_TEXT);
  signal.addEventListener("abort", () => view.destroy());
  const buffer = bufferOf(view);
  let mirror: string | undefined;
  const compare = (): void => {
    const same = mirror === buffer.getText();
    showBadge(part("mirror"), `agent's copy ${same ? "identical" : "behind"}`, same);
  };
  buffer.onChange(compare);

  const startAgent = (): FaultyPort => {
    const worker = new Worker(new URL("./agent.ts", import.meta.url), { type: "module" });
    worker.addEventListener("message", ({ data }) => {
      if (typeof data !== "string") return;
      mirror = data;
      compare();
    });
    const wiretap = new Wiretap();
    return new FaultyPort(worker, faults, (passage) => timeline.add(wiretap.read(passage)));
  };
  const client = await connectWorker(startAgent, {
    signal,
    onState: (state) => showState(part, state),
  }).catch((error: Error) => showBadge(part("state"), `failed: ${error.message}`, false));
  if (!client) return;
  signal.addEventListener("abort", () => void client.close());

  const suggester = new Suggester(view, client.open(buffer), (status) => {
    part("status").textContent = status;
    timeline.setDiscarded(client.discarded);
  });
  for (const action of ["ask", "accept", "cancel"] as const) {
    part(action).addEventListener("click", () => void suggester[action]());
  }
  await suggester.ask();
}
