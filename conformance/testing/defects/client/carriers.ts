import { once } from "node:events";
import { connect as connectTls } from "node:tls";
import { gzipSync } from "node:zlib";
import { fromBinary } from "@bufbuild/protobuf";
import {
  AppendRequestSchema,
  AppendResponseSchema,
  Carrier,
  PollRequestSchema,
  PollResponseSchema,
} from "../../../../gen/towline/v1/session_pb.js";
import { Service } from "../../../../reference-impl/carriers/http/service.js";
import { type Client, connect } from "../../../../reference-impl/client/index.js";
import { Trust } from "../../../../reference-impl/client/network/trust.js";
import { encode } from "../../../peer/wire.js";
import {
  around,
  changeReply,
  changeStream,
  defect,
  fetching,
  misreading,
  onClient,
  protoReply,
  requesting,
  type Wrapping,
} from "./wrapping.js";

export const HOUR_MS = 3_600_000;

/** It holds `poll` back until its second stream, so that this one is sure to be open beside the downlink. */
function diesWithSpares(): Wrapping {
  let client: Client | undefined;
  let streams = 0;
  let allowPolls = () => {};
  const pollsAllowed = new Promise<void>((resolve) => (allowPolls = resolve));
  const wrapping = fetching(["sse", "poll"], async (call) => {
    if (call.method === "Poll") await pollsAllowed;
    if (call.method !== "Events" || ++streams === 1) return call.send();
    allowPolls();
    return call.send().finally(() => void client?.close());
  });
  return { ...wrapping, ...onClient((connected) => (client = connected), wrapping.connect) };
}

export const carrierDefects = [
  defect(["believes-block-pages", "CAR-4", "block-page"], "Takes any 200 as an ack of what it sent", () =>
    fetching(["poll"], async (call) => {
      const reply = await call.send();
      if (reply.headers.get("content-type") !== "text/html") return reply;
      const ack = fromBinary(AppendRequestSchema, call.body).batch?.frames.at(-1)?.sequence;
      return protoReply(encode(AppendResponseSchema, { batch: { ack } }, false));
    }),
  ),
  defect(["needs-gzip", "CAR-5", "no-compression"], "Compresses every request, come what may", () =>
    fetching(["poll"], (call) => {
      call.headers.set("content-encoding", "gzip");
      call.body = gzipSync(call.body);
      return call.send();
    }),
  ),
  defect(["reuses-attachments", "CAR-6", "reattachment"], "Calls every attachment 1", () =>
    requesting("sse", (request) => (request.attachment = 1)),
  ),
  defect(["drops-probe-frames", "CAR-7", "unchosen-attachment"], "Drops frames that answer a probe", () => {
    const probed = new Set<number>();
    return fetching(["poll"], (call) =>
      call.method === "Poll" &&
      probed.size < probed.add(fromBinary(PollRequestSchema, call.body).attachment).size
        ? changeReply(call, PollResponseSchema, ({ batch }) => batch?.frames.splice(0))
        : call.send(),
    );
  }),
  defect(["chooses-once", "CAR-10", "repeated-choice"], "Leaves its choice out of Polls", () =>
    requesting("poll", ({ batch }, method) => {
      if (batch && method === "Poll") batch.choice = 0;
    }),
  ),
  defect(
    ["dies-with-spares", "CAR-11", "fallback"],
    "Closes when a stream other than the downlink ends",
    diesWithSpares,
  ),
  defect(["never-falls-back", "CAR-14", "fallback"], "Has two carriers, and tries only the first", () => ({
    carriers: ["sse", "poll"],
    connect: (url, options) => connect(url, { ...options, carriers: ["sse"] }),
  })),
  defect(["attaches-once", "CAR-15", "reattachment"], "Starts no stream after one has ended", () => {
    let ended = false;
    return fetching(["sse"], (call) => {
      if (call.method !== "Events") return call.send();
      const flush = () => {
        ended = true;
      };
      return ended ? new Promise(() => {}) : changeStream(call, { flush });
    });
  }),
  defect(["ignores-the-offer", "CAR-17", "offered-carriers"], "Attaches sse, offered or not", () =>
    misreading(["sse", "poll"], (terms) => (terms.carriers = [Carrier.SSE])),
  ),
  defect(
    ["starts-without-key", "DUP-2", "reattachment"],
    "Starts a duplex stream with an empty message",
    () =>
      around(
        Service.prototype,
        "call",
        (call) => (request, listener) =>
          call(request.method === "Duplex" ? { ...request, body: new Uint8Array(5) } : request, listener),
      ),
  ),
  defect(["ignores-event-types", "SSE-3", "event-framing"], "Reads every event as a message", () =>
    fetching(["sse"], (call) =>
      call.method === "Events"
        ? changeStream(call, {
            transform: (bytes, stream) =>
              stream.enqueue(Buffer.from(`${Buffer.from(bytes)}`.replaceAll("event:", ":"))),
          })
        : call.send(),
    ),
  ),
  defect(["polls-without-ack", "POL-1", "polling"], "Leaves its ack out of Polls", () =>
    requesting("poll", ({ batch }, method) => {
      if (batch && method === "Poll") batch.ack = 0;
    }),
  ),
  defect(["polls-twice", "POL-1", "polling"], "Has two Polls of one attachment under way", () =>
    fetching(["poll"], (call) =>
      call.method === "Poll" && fromBinary(PollRequestSchema, call.body).batch?.choice
        ? Promise.race([call.send(), call.send()])
        : call.send(),
    ),
  ),
  defect(["has-no-heartbeat", "LIV-1", "heartbeat"], "Sends nothing while idle", () =>
    misreading(["sse"], ({ timers }) => Object.assign(timers ?? {}, { heartbeatMs: HOUR_MS })),
  ),
  defect(["waits-for-ever", "LIV-3", "silence"], "Never gives up on a silent stream", () =>
    misreading(["sse"], ({ timers }) => Object.assign(timers ?? {}, { pingTimeoutMs: HOUR_MS })),
  ),
  defect(["authenticates-once", "SEC-2", "conversation"], "Sends its token with Open alone", () =>
    fetching(["poll"], (call) => {
      if (call.method !== "Open") call.headers.delete("authorization");
      return call.send();
    }),
  ),
  defect(["leaks-token", "SEC-7", "conversation"], "Also puts its token in the URL", () =>
    fetching(["poll"], (call) => {
      call.url += `?${new URLSearchParams({ authorization: call.headers.get("authorization") ?? "" })}`;
      return call.send();
    }),
  ),
  defect(["trusts-anyone", "SEC-9", "certificates"], "Verifies no certificate", () =>
    around(Trust.prototype, "connect", () => async (dial, _host, ALPNProtocols) => {
      const socket = connectTls({ socket: await dial(), ALPNProtocols, rejectUnauthorized: false });
      await once(socket, "secureConnect");
      return socket.on("error", () => {});
    }),
  ),
  defect(["downgrades", "SEC-9", "certificates"], "Tries clear text when TLS fails", () => ({
    connect: (url, options) =>
      connect(url, options).catch(() => connect(`${url}`.replace("https:", "http:"), options)),
  })),
];
