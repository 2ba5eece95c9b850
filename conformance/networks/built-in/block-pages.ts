import { createServer } from "node:http";
import { defineNetwork, HTTP1_CARRIERS } from "../pieces/define-network.js";
import { when } from "../pieces/hooks.js";
import { type Hook, page } from "../pieces/http-message.js";
import { http1Path, httpPath } from "../pieces/paths.js";
import { occasionally } from "../pieces/schedules.js";
import { LOOPBACK, type Site } from "../pieces/site.js";

const STATUSES = [200, 302, 403, 511];
const TITLE = "Blocked by your network's policy";

/** The 302 leads to a sign-in page on another origin, as a captive portal's does. */
async function blocking(site: Site, status: number): Promise<Hook> {
  if (status !== 302) {
    return async () => page(status, TITLE);
  }
  const portal = createServer((_request, response) =>
    response.writeHead(200, { "content-type": "text/html" }).end("<!DOCTYPE html>\n<h1>Sign in</h1>\n"),
  );
  const location = `http://${LOOPBACK}:${await site.listen(portal)}/sign-in`;
  return async () => page(status, TITLE, { location });
}

export const blockPageNetworks = [
  ...STATUSES.map((status) =>
    defineNetwork({
      name: `block-${status}-passing`,
      description: `HTTP/1.1 only; now and then answers a request with an HTML block page and status ${status}`,
      carriers: HTTP1_CARRIERS,
      trait: "block_pages",
      build: async (site) => http1Path(site, when(occasionally(site), await blocking(site, status))),
    }),
  ),
  defineNetwork({
    name: "block-reply-passing",
    description:
      "HTTP/1.1 only; now and then delivers a request, and swaps its reply for a block page and 200",
    carriers: HTTP1_CARRIERS,
    trait: "block_pages",
    build: (site) =>
      http1Path(
        site,
        when(occasionally(site), (request, forward) => forward(request).then(() => page(200, TITLE))),
      ),
  }),
  ...STATUSES.map((status) =>
    defineNetwork({
      name: `block-${status}`,
      description: `Answers every request with an HTML block page and status ${status}`,
      failure: "intercepted",
      build: async (site) => httpPath(site, { hook: await blocking(site, status) }),
    }),
  ),
];
