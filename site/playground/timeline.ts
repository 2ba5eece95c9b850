import { Chart } from "./chart.js";
import type { Parts } from "./parts.js";
import type { Sighting } from "./wiretap.js";

const MAX_ROWS = 200;

/** Shows what happens on the line: as a chart, as a log and as counts. */
export class Timeline {
  readonly #part: Parts;
  readonly #chart: Chart;
  readonly #startedAt = performance.now();
  readonly #counts = { batches: 0, lost: 0, resent: 0, cancels: 0, discards: 0 };

  constructor(part: Parts) {
    this.#part = part;
    this.#chart = new Chart(part<SVGElement>("strip"));
  }

  add(sighting: Sighting): void {
    const { direction, kind, summary, lost, held, resent, cancelled } = sighting;
    this.#chart.add(sighting);
    this.#count("batches", 1);
    this.#count("lost", Number(lost));
    this.#count("resent", resent);
    this.#count("cancels", cancelled);
    if (kind === "signal" && !this.#part<HTMLInputElement>("signals").checked) return;
    const way = direction === "up" ? "to agent" : "to editor";
    this.#log(`${kind} ${direction}`, way, summary, lost ? "lost" : held ? "held" : "");
  }

  /** Takes the client's own count of stale results. */
  setDiscarded(total: number): void {
    if (total === this.#counts.discards) return;
    this.#count("discards", total - this.#counts.discards);
    this.#chart.addDiscard(performance.now());
    this.#log("discard", "in editor", "discarded a result: the text had changed", "");
  }

  #count(name: "batches" | "lost" | "resent" | "cancels" | "discards", more: number): void {
    this.#counts[name] += more;
    this.#part(name).textContent = `${this.#counts[name]}`;
  }

  #log(className: string, way: string, what: string, fate: string): void {
    const time = ((performance.now() - this.#startedAt) / 1000).toFixed(2);
    const row = Object.assign(document.createElement("li"), { className });
    for (const [name, textContent] of Object.entries({ time, way, what, fate })) {
      row.append(Object.assign(document.createElement("span"), { className: name, textContent }));
    }
    row.classList.toggle("lost", fate === "lost");
    const log = this.#part("log");
    log.prepend(row);
    log.children[MAX_ROWS]?.remove();
  }
}
