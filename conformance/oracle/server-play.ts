import { randomUUID } from "node:crypto";
import type { AdapterEvent } from "../adapter/adapter.js";
import type { PeerChannel } from "../peer/channel.js";
import { batchOf } from "../peer/wire.js";
import type { Schedule, Step } from "../schedules/schedule.js";
import { expectEqual, HarnessError, quote, Violation } from "../watch.js";
import type { Outcomes, ServerStage } from "./play.js";
import { ServerDocument } from "./server-document.js";
import { ServerRun } from "./server-run.js";
import { type ServerSession, withServer } from "./server-session.js";
import { rangeOf } from "./text.js";

/** A run that has started, and is held at a gate unless it has been stopped. */
interface Running {
  readonly run: ServerRun;
  readonly channel: PeerChannel;
  /** The buffer's epoch at the request. Once that has passed, the server may end the run as stale (CMP-7). */
  readonly epoch: number;
}

/** What a schedule's document number stands for. */
interface Slot {
  readonly document: ServerDocument;
  running?: Running;
  /** The latest channel that has ended, for a late cancel. */
  ended?: PeerChannel;
}

/** Plays a schedule against a server, on a session of its own. */
export function playServer(stage: ServerStage, schedule: Schedule): Promise<Outcomes> {
  return withServer(stage, schedule, async (session) => {
    const play = new ServerPlay(session);
    try {
      await play.run(schedule.steps);
      await play.drain();
      return play.outcomes;
    } finally {
      await play.releaseAll();
    }
  });
}

/** Acts as an editor, drives the server's scripts through their gates, and judges what comes back. */
export class ServerPlay {
  readonly outcomes: Outcomes = new Map();
  readonly #session: ServerSession;
  /** Keeps the names of runs apart from those of earlier sessions. */
  readonly #folder = `file:///${randomUUID().slice(0, 8)}`;
  readonly #slots = new Map<number, Slot>();
  readonly #runs = new Map<string, ServerRun>();

  constructor(session: ServerSession) {
    const { stage, watch } = session;
    this.#session = session;
    if (stage.adapter) {
      stage.adapter.listener = {
        report: (event) => watch.observe(() => this.#take(event)),
        fail: (error) => watch.fail(error),
      };
    }
  }

  async run(steps: readonly Step[]): Promise<void> {
    for (const step of steps) {
      if (step.fault) {
        this.#session.peer.faults.arm(step.fault);
      }
      await this.#perform(this.slot(step.document), step);
    }
  }

  /** Ends what is running. The probes must be answered, so whatever had to be ignored has been by then. */
  async drain(): Promise<void> {
    for (const slot of this.#slots.values()) {
      await this.#finish(slot);
    }
    await Promise.all([...this.#slots.values()].map(({ document }) => document.probe()));
    await this.#session.stage.adapter?.ask({ case: "sync", value: {} });
  }

  /** Lets go of every run, so that a server that ignores a closed session keeps its workers. */
  async releaseAll(): Promise<void> {
    for (const run of this.#runs.values()) {
      if (run.reached > 0 && !run.stopped) {
        await this.#release(run, run.gates);
      }
    }
  }

  /** Opens the next gate of a document's run, and waits for no more than the adapter's answer. */
  async releaseNext(index: number): Promise<void> {
    const run = this.slot(index).running?.run;
    if (run) {
      await this.#release(run, run.released + 1);
    }
  }

  slot(index: number): Slot {
    const slot = this.#slots.get(index) ?? {
      document: new ServerDocument(this.#session, `${this.#folder}/${index}`),
    };
    this.#slots.set(index, slot);
    return slot;
  }

  async #perform(slot: Slot, step: Step): Promise<void> {
    const { document } = slot;
    switch (step.do) {
      case "edit":
        return document.report(document.buffer.perform(step));
      case "shift":
        document.buffer.perform(step);
        return document.disagree("DOC-4", () => document.report(document.buffer.perform({ do: "edit" })));
      case "swap":
        document.buffer.perform(step);
        return document.disagree("CMP-5", () =>
          this.#expectStale("CMP-5", document.request(document.stamp, { start: 0, end: 0 })),
        );
      case "reopen":
        return document.reopen();
      case "complete":
        await this.#finish(slot);
        return this.#complete(slot, step);
      case "produce":
        return this.#produce(slot);
      case "finish":
        return this.#finish(slot);
      case "race":
        return this.#finish(slot, true);
      case "cancel":
        return this.#cancel(slot);
      case "accept":
      case "suggest":
        return;
    }
  }

  async #complete(slot: Slot, step: Step): Promise<void> {
    const { peer, watch } = this.#session;
    const { document } = slot;
    const { buffer } = document;
    const chunks = step.text?.length ? step.text : ["a"];
    const run = new ServerRun(document.uri, `${this.#runs.size + 1}`, chunks, step.twist === "fails");
    this.#runs.set(run.name, run);
    // A swap changes the first character, which must not be the script's.
    const at = step.twist === "swapped" && rangeOf(buffer.text, step).start === 0 ? 1 : step.at;
    const edit = buffer.perform({ do: "edit", at, text: [run.line] });
    const ahead = step.twist === "early" || step.twist === "abandoned";
    if (!ahead) {
      document.report(edit);
    }
    const stamp = { ...document.stamp, version: document.stamp.version + (ahead ? 1 : 0) };
    const { text } = buffer;
    const request = (named = stamp, offset = edit.start) => {
      const channel = document.request(named, { start: offset, end: offset });
      run.follow(channel, named, text);
      return channel;
    };

    switch (step.twist) {
      case "late":
        document.report(buffer.perform({ do: "edit", at: [...text].length }));
        await document.probe();
        run.forbiddenBy = "CMP-4";
        return this.#expectStale("CMP-4", request());
      case "reopened":
        await document.reopen();
        run.forbiddenBy = "CMP-4";
        return this.#expectStale("CMP-4", request());
      case "shifted":
      case "swapped":
        buffer.perform({ do: step.twist === "shifted" ? "shift" : "swap" });
        run.forbiddenBy = "CMP-5";
        return document.disagree("CMP-5", () => this.#expectStale("CMP-5", request(document.stamp)));
      case "overtaken":
        run.forbiddenBy = "CAN-6";
        return this.#expectCancelled("CAN-6", request());
      case "abandoned": {
        run.forbiddenBy = "CMP-9";
        const channel = request();
        await peer.acknowledged();
        await this.#expectCancelled("CAN-5", channel);
        return document.report(edit);
      }
    }
    const channel = request();
    if (ahead) {
      await peer.acknowledged();
      document.report(edit);
    }
    await watch.until(
      "SES-5",
      "a request for the latest version to start",
      () => run.reached > 0 || channel.code,
    );
    if (channel.code) {
      const seen = `it ended with ${channel.code} ${quote(channel.status?.message)}`;
      throw new Violation(ahead ? "CMP-3" : "DOC-3", "a request for the latest version to start", seen);
    }
    slot.running = { run, channel, epoch: buffer.epoch };
  }

  async #expectStale(rule: string, channel: PeerChannel): Promise<void> {
    const { watch, stage } = this.#session;
    const code = await watch.until(
      rule,
      "a request for other text than the mirror's to end",
      () => channel.code,
    );
    expectEqual(rule, "the end of a request for other text than the mirror's", code, "STALE");
    stage.tally.count("stale");
    this.outcomes.set(`channel ${channel.id}`, code);
  }

  async #expectCancelled(rule: string, channel: PeerChannel, mayBeStale = false): Promise<void> {
    const { watch, stage } = this.#session;
    channel.cancel();
    const code = await watch.until(rule, "a cancelled channel to end", () => channel.code);
    if (!mayBeStale || code !== "STALE") {
      expectEqual(rule, "the end of a cancelled channel", code, "CANCELLED");
      stage.tally.count("cancelled");
    }
  }

  /** Lets one chunk through, short of the last, so the run stays at a gate. */
  async #produce({ running }: Slot): Promise<void> {
    if (running && running.run.released + 1 < running.run.gates) {
      const { run, channel } = running;
      await this.#release(run, run.released + 1);
      const moved = () => run.reached > run.released || channel.code;
      await this.#session.watch.until("CHN-12", "a released run to reach its next gate", moved);
    }
  }

  /** With `race`, a cancel sets out as the last gate opens, and either may win. */
  async #finish(slot: Slot, race = false): Promise<void> {
    const { watch, stage } = this.#session;
    if (!slot.running) {
      return;
    }
    const { run, channel, epoch } = slot.running;
    const moved = epoch !== slot.document.buffer.epoch;
    slot.running = undefined;
    slot.ended = channel;
    if (race) {
      channel.cancel();
    } else if (moved) {
      // Otherwise the release races the edit, and a producer that reads the newer text is caught only by luck.
      await this.#session.peer.acknowledged();
    }
    await this.#release(run, run.gates);
    const code = await watch.until("SES-11", "a request whose producer is done to end", () => channel.code);
    if ((race && code === "CANCELLED") || (moved && code === "STALE")) {
      return;
    }
    if (run.fails ? code === "OK" : code !== "OK") {
      const expected = run.fails
        ? "an error from a producer that failed"
        : "OK from a producer that finished";
      throw new Violation("CHN-7", expected, `${code} ${quote(channel.status?.message)}`);
    }
    if (!run.fails && !run.complete) {
      throw new Violation("CHN-7", "OK only after the whole result", `OK after ${quote(run.text)}`);
    }
    stage.tally.count("delivered");
    if (!race && !moved) {
      this.outcomes.set(`channel ${channel.id}`, run.fails ? code : [code, run.text]);
    }
  }

  /** The run is held at a gate, so the cancel must win. Then the gates open, and the run must not go on. */
  async #cancel(slot: Slot): Promise<void> {
    const { peer, watch } = this.#session;
    if (!slot.running) {
      peer.inject(batchOf({ cancels: slot.ended ? [slot.ended.id] : [] }));
      return;
    }
    const { run, channel, epoch } = slot.running;
    slot.running = undefined;
    slot.ended = channel;
    await this.#expectCancelled("CAN-5", channel, epoch !== slot.document.buffer.epoch);
    await this.#release(run, run.gates);
    if (channel.code === "CANCELLED") {
      const { finished } = await watch.until("CAN-4", "the producer to stop", () => run.stopped);
      if (finished) {
        throw new Violation("CAN-4", "the producer to stop", "it ran on to the end of its script");
      }
    }
  }

  async #release(run: ServerRun, gates: number): Promise<void> {
    const { adapter } = this.#session.stage;
    if (!adapter) {
      throw new HarnessError("A schedule with completions needs an adapter");
    }
    run.released = gates;
    await adapter.ask({ case: "release", value: { run: run.name, gates } });
  }

  #take(event: AdapterEvent): void {
    if (event.case === "gated") {
      this.#runs.get(event.value.run)?.takeGated();
    } else if (event.case === "stopped") {
      const run = this.#runs.get(event.value.run);
      if (run) {
        run.stopped = event.value;
      }
    }
  }
}
