import type { Sighting } from "./wiretap.js";

const PIXELS_PER_MS = 0.11;
/** Where the editor's line and the agent's lie, in pixels from the top. playground.css draws them. */
const LANES = { up: [24, 136], down: [136, 24] } as const;
/** Enough to fill the widest screen. */
const KEPT_MS = 15_000;
/** How long time runs on after the last thing worth seeing. Then the picture stands still, to be read. */
const LINGER_MS = 400;

interface Mark {
  readonly element: SVGElement;
  readonly at: number;
}

/** Draws each batch as a line from its sender to its receiver, with time running to the right. */
export class Chart {
  readonly #strip: SVGElement;
  #marks: Mark[] = [];
  #runsUntil = 0;
  #running = false;

  /** `strip` is a group whose origin is on the right edge. */
  constructor(strip: SVGElement) {
    this.#strip = strip;
  }

  add({ direction, kind, sentAt, dueAt, lost, summary }: Sighting): void {
    const [from, to] = LANES[direction];
    const share = lost ? 0.5 : 1;
    const end = `l${(dueAt - sentAt) * PIXELS_PER_MS * share} ${(to - from) * share}`;
    const tip = lost ? "m-3.5 -3.5l7 7m0 -7l-7 7" : "m-1.5 0a1.5 1.5 0 1 0 3 0a1.5 1.5 0 1 0 -3 0";
    this.#mark(sentAt, from, end + tip, `${kind} ${direction}${lost ? " lost" : ""}`, summary);
    if (kind !== "signal" || lost) this.#runUntil(dueAt);
  }

  addDiscard(at: number): void {
    this.#mark(at, LANES.up[0], "m0 -7l7 7l-7 7l-7 -7z", "discard", "discarded");
    this.#runUntil(at);
  }

  #mark(at: number, y: number, path: string, classes: string, title: string): void {
    const create = (tag: string) => document.createElementNS(this.#strip.namespaceURI, tag) as SVGElement;
    const element = create("path");
    element.setAttribute("d", `M${at * PIXELS_PER_MS} ${y}${path}`);
    element.setAttribute("class", classes);
    element.appendChild(create("title")).textContent = title;
    this.#strip.append(element);
    // While the picture stands still, heartbeats pile up out of sight. Those go too.
    const shownAt = Math.min(at, this.#runsUntil);
    this.#marks = this.#marks.filter((mark) => {
      const kept = mark.at > at - KEPT_MS || (mark.at > shownAt - KEPT_MS && mark.at <= shownAt);
      if (!kept) mark.element.remove();
      return kept;
    });
    this.#marks.push({ element, at });
  }

  #runUntil(at: number): void {
    this.#runsUntil = Math.max(this.#runsUntil, at + LINGER_MS);
    if (!this.#running) this.#step();
  }

  #step(): void {
    const now = Math.min(performance.now(), this.#runsUntil);
    this.#strip.setAttribute("transform", `translate(${-now * PIXELS_PER_MS} 0)`);
    this.#running = now < this.#runsUntil;
    if (this.#running) requestAnimationFrame(() => this.#step());
  }
}
