// The Web Worker.
import { serveWorker } from "../../dist/reference-impl/worker/index.js";
import { continuation } from "./script.js";

const TOKEN_MS = 130;

serveWorker(self, {
  // A worker's usual timers are hours long, since a port loses nothing. This one does.
  timers: { ackDelayMs: 200, resendMs: 600, pingAfterMs: 700, pingTimeoutMs: 1500, heartbeatMs: 3000 },
  async *complete({ document, offset }) {
    for (const [token] of continuation(document.text, offset).matchAll(/\s*\S+/g)) {
      yield token;
      await new Promise((resolve) => setTimeout(resolve, TOKEN_MS));
    }
  },
  // Outside the protocol and past the faults, so that the page can show what the agent really holds.
  onChange: ({ document }) => self.postMessage(document.text),
});
