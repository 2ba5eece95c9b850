// Builds the site, and hosts it as GitHub Pages would: static files under a base path.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { text } from "node:stream/consumers";

export const BASE = "/a/base/";
export const DIST = new URL("../dist/", import.meta.url);

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

export async function buildSite() {
  const options = { cwd: new URL("..", import.meta.url), shell: true, stdio: ["ignore", "ignore", "pipe"] };
  // Vite would take vitest's NODE_ENV for a request for a development build.
  const env = { ...process.env, NODE_ENV: "production" };
  const child = spawn(`npm run --silent build -- --base ${BASE}`, { ...options, env });
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "close")]);
  return { status, stderr };
}

export async function hostSite(base = BASE) {
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://host").pathname.replace(/\/$/, "/index.html");
    const file = new URL(`./${path.slice(base.length)}`, DIST);
    const body = path.startsWith(base) && (await readFile(file).catch(() => undefined));
    response.writeHead(body ? 200 : 404, {
      "content-type": TYPES[extname(path)] ?? "application/octet-stream",
    });
    response.end(body || "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}${base}`, close: () => server.close() };
}
