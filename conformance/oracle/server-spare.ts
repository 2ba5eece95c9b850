import { randomUUID } from "node:crypto";
import { conceal } from "../secrets.js";
import { HarnessError, quote } from "../watch.js";
import type { ServerStage } from "./play.js";
import { adapterOf } from "./server-scripts.js";

/** Has the adapter start a spare server, runs `use` against that, and stops it as in a crash. */
export async function withSpare<T>(stage: ServerStage, use: (spare: ServerStage) => Promise<T>): Promise<T> {
  const adapter = adapterOf(stage);
  const { url } = await adapter.ask({ case: "startSpare", value: {} });
  try {
    if (!/^http:/.test(url) || !URL.canParse(url)) {
      throw new HarnessError(
        `The adapter answered "startSpare" with ${quote(url)}, which is not an http URL`,
      );
    }
    return await use({ ...stage, endpoint: { url, token: stage.endpoint.token } });
  } finally {
    await adapter.ask({ case: "stopSpare", value: {} });
  }
}

/** The same server, as it is to the bearer of a new token. */
export async function admitted(stage: ServerStage, principal: string, lifetimeMs = 0): Promise<ServerStage> {
  const token = randomUUID();
  conceal(token);
  await adapterOf(stage).ask({ case: "admit", value: { token, principal, lifetimeMs } });
  return { ...stage, endpoint: { ...stage.endpoint, token } };
}
