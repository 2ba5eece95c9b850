import { MissingProgramError } from "../conformance/networks/network.js";
import { createServer, sharedToken } from "../reference-impl/server/index.js";
import { TOKEN } from "./pair.js";

/**
 * Starts a reference server behind `network`, for one test. `options` is all that a client needs to get there. It takes
 * the test's own context, so it works in concurrent tests. Outside CI, a missing program skips the test.
 */
export async function behind(context, network, agent = {}) {
  const server = createServer({ authenticate: sharedToken(TOKEN), ...agent });
  context.onTestFinished(() => server.close());
  const upstream = new URL((await server.listen()).url);
  const path = await network.start({ upstream, seed: 1 }).catch((error) => {
    if (error instanceof MissingProgramError && !process.env.CI) context.skip(error.message);
    throw error;
  });
  context.onTestFinished(() => path.close());
  return { path, options: { token: TOKEN, ca: path.ca, proxy: path.proxy ?? false } };
}
