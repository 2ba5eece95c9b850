import type { Attributes, Context, Histogram, ObservableCallback } from "@opentelemetry/api";
import { KINDS } from "../exchanges/kinds.js";
import type { Watch } from "./agent-session.js";
import type { Telemetry } from "./monitor.js";

type Api = typeof import("@opentelemetry/api");

const SCOPE = "towline";
const SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800];
/** Outcomes that are part of ordinary use, and so do not mark a span as failed. */
const ORDINARY = new Set(["ok", "cancelled", "stale", "closed"]);

function watchExchanges(api: Api, parent: Context, attributes: Attributes, duration: Histogram): Watch {
  const { context, trace, SpanKind, SpanStatusCode } = api;
  return (channel, serve) => {
    // A peer chooses the kind, and must not be able to make a time series with each.
    const kind = Object.hasOwn(KINDS, channel.kind) ? channel.kind : "other";
    const options = { kind: SpanKind.SERVER, attributes };
    const span = trace.getTracer(SCOPE).startSpan(`towline.${kind}`, options, parent);
    const active = trace.setSpan(parent, span);
    const startedAt = performance.now();
    context.with(active, () => serve((work) => context.bind(active, work)));
    const { observer } = channel;
    channel.observer = () => {
      if (observer) context.with(active, observer);
      if (!channel.closed) return;
      channel.observer = observer ?? (() => {});
      const code = channel.error?.code ?? "ok";
      duration.record((performance.now() - startedAt) / 1000, { "towline.kind": kind, "towline.code": code });
      if (!ORDINARY.has(code)) span.setStatus({ code: SpanStatusCode.ERROR });
      span.setAttribute("towline.code", code).end();
    };
  };
}

/**
 * Metrics, and a span for each exchange, through the OpenTelemetry API. Register your SDK first. The spans continue
 * the trace that the session's `Open` carried, and handlers run inside them.
 */
export async function openTelemetry(): Promise<Telemetry> {
  const api = await import("@opentelemetry/api");
  const meter = api.metrics.getMeter(SCOPE);
  const active = meter.createUpDownCounter("towline.sessions.active", { unit: "{session}" });
  const closed = meter.createCounter("towline.sessions.closed", { unit: "{session}" });
  const refusals = meter.createCounter("towline.refusals", { unit: "{refusal}" });
  const held = meter.createObservableGauge("towline.held", { unit: "By" });
  const duration = meter.createHistogram("towline.exchange.duration", {
    unit: "s",
    advice: { explicitBucketBoundaries: SECONDS },
  });
  let observeHeld: ObservableCallback | undefined;
  return {
    opened(principal, session, headers) {
      active.add(1);
      const parent = api.propagation.extract(api.ROOT_CONTEXT, headers);
      return watchExchanges(api, parent, { "enduser.id": principal, "session.id": session }, duration);
    },
    closed(code) {
      active.add(-1);
      closed.add(1, { "towline.code": code });
    },
    refused: (code) => refusals.add(1, { "towline.code": code }),
    observeHeld(read) {
      if (observeHeld) held.removeCallback(observeHeld);
      observeHeld = read && ((result) => result.observe(read()));
      if (observeHeld) held.addCallback(observeHeld);
    },
  };
}
