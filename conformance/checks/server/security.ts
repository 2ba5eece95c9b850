import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { AppendRequestSchema, OpenRequestSchema } from "../../../gen/towline/v1/session_pb.js";
import type { ServerStage } from "../../oracle/play.js";
import { admitted } from "../../oracle/server-spare.js";
import { Connections, type Endpoint, type Service } from "../../peer/connections.js";
import { encode } from "../../peer/wire.js";
import { expectEqual, HarnessError, Inconclusive, Violation } from "../../watch.js";
import { type Check, fixed } from "../check.js";
import { failureOf, onCalls, opening, withCalls } from "./calls.js";

/** Lifetimes to try in turn, since a busy machine may let a token expire before it has been used. */
const LIFETIMES_MS = [400, 1600, 6400];

async function bearing<T>(endpoint: Endpoint, use: (service: Service) => Promise<T>): Promise<T> {
  const connections = new Connections(endpoint);
  return use(connections.unary).finally(() => connections.close());
}

const credentials = onCalls(
  {
    id: "credentials",
    summary:
      "A wrong token is refused, a wrong secret looks like an unknown session, and neither has any effect",
    rules: ["SEC-1", "SEC-3", "SES-18"],
  },
  {},
  async (calls) => {
    const { key } = calls.opened;
    for (const token of ["", `wrong-${"0".repeat(16)}`]) {
      const codes = await bearing({ ...calls.stage.endpoint, token }, async (service) => [
        await failureOf(service.open({ versions: [1] }, calls.call)),
        await calls.append(opening(1), { service }),
        await failureOf(calls.poll(1, { ...opening(1), ping: 1 }, service)),
      ]);
      const what = `the errors of Open, Append and Poll with ${token ? "a wrong" : "no"} token`;
      expectEqual("SEC-1", what, codes, Array(3).fill("Unauthenticated"));
    }
    expectEqual("SEC-1", "the ack after refused requests", await calls.append({}), 0);
    const unknown = await calls.append(opening(1), { key: { ...key, id: "none" } });
    expectEqual("SES-18", "the reply for an unknown id", unknown, "SESSION_LOST");
    const secret = key.secret.map((byte, index) => (index === key.secret.length - 1 ? byte ^ 1 : byte));
    const wrong = await calls.append(opening(1), { key: { ...key, secret } });
    expectEqual("SEC-3", "the reply to a wrong secret", wrong, "SESSION_LOST");
    expectEqual("SEC-3", "the ack after a wrong secret", await calls.append({}), 0);
  },
);

const principals = onCalls(
  {
    id: "principals",
    summary: "To another principal, a session with the right secret looks unknown",
    rules: ["SEC-3"],
    needs: { exchanges: ["tokens"], adapter: true },
  },
  {},
  async (calls) => {
    const { endpoint } = await admitted(calls.stage, "stranger");
    const reply = await bearing(endpoint, (service) => calls.append(opening(1), { service }));
    expectEqual("SEC-3", "the reply to another principal", reply, "SESSION_LOST");
    expectEqual("SEC-3", "the ack after another principal's request", await calls.append({}), 0);
  },
);

const expiry = fixed<ServerStage>(
  {
    id: "token-expiry",
    summary: "A session outlives the token that opened it",
    rules: ["SEC-4", "SEC-1"],
    needs: { exchanges: ["tokens"], adapter: true },
  },
  async (stage) => {
    const { endpoint } = await admitted(stage, "expiring");
    for (const lifetimeMs of LIFETIMES_MS) {
      const expiresAfter = performance.now() + lifetimeMs;
      try {
        return await withCalls(await admitted(stage, "expiring", lifetimeMs), {}, "SEC-4", async (calls) => {
          await calls.append({});
          await delay(Math.max(0, expiresAfter - performance.now()));
          const refused = async () => (await calls.append({})) === "Unauthenticated";
          await calls.until("SEC-1", "an expired token to be refused", refused);
          const reply = await bearing(endpoint, (service) => calls.append(opening(1), { service }));
          expectEqual("SEC-4", "the ack under a new token", reply, 1);
        });
      } catch (error) {
        if (!(error instanceof HarnessError) || performance.now() < expiresAfter) {
          throw error;
        }
      }
    }
    throw new Inconclusive();
  },
);

const urls = onCalls(
  {
    id: "reply-urls",
    summary: "No URL in a reply's headers holds the token or the secret",
    rules: ["SEC-7"],
  },
  {},
  async ({ connections, opened: { key }, stage }) => {
    const forms = (["hex", "base64url"] as const).map((form) => Buffer.from(key.secret).toString(form));
    const base64 = Buffer.from(key.secret).toString("base64").replace(/=+$/, "");
    // A token as short as a word could be in a URL by chance.
    const secrets = [...forms, base64, stage.endpoint.token].filter((secret) => secret.length >= 16);
    const body = encode(AppendRequestSchema, { key, attachment: 1, batch: { ping: 1 } }, false);
    const open = encode(OpenRequestSchema, { versions: [1], timers: { unusedTimeoutMs: 1 } }, false);
    for (const [method, request] of Object.entries({ Open: open, Append: body, Poll: body })) {
      const reply = await connections.post(method, request);
      await text(reply);
      for (const name of ["location", "content-location", "link", "refresh"]) {
        const value = String(reply.headers[name] ?? "");
        if (secrets.some((secret) => value.includes(secret) || value.includes(encodeURIComponent(secret)))) {
          throw new Violation(
            "SEC-7",
            "no credential in a URL",
            `one in the ${name} header of the reply to ${method}`,
          );
        }
      }
    }
  },
);

export const securityChecks: readonly Check<ServerStage>[] = [credentials, principals, expiry, urls];
