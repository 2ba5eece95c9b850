// Bundles modules for a browser and opens a page of Chromium on them. Tests use this too.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { chromium, type Page } from "playwright-core";

export const NO_CHROMIUM = "it needs chromium on the PATH: apt-get install chromium";

export interface OpenedPage {
  readonly page: Page;
  /** For the server's `origins`. */
  readonly origin: string;
  close(): Promise<void>;
}

export function findChromium(): string | undefined {
  return process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
}

/** One ES module with all that `entry` imports. package.json's `browser` field swaps files in dist/, so build first. */
export async function bundle(entry: URL): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(entry)],
    bundle: true,
    platform: "browser",
    format: "esm",
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}

/** Opens an empty page on loopback. Each of `modules` is bundled and served at its key, such as `/worker.js`. */
export async function openPage(modules: Readonly<Record<string, URL>>): Promise<OpenedPage> {
  const executablePath = findChromium();
  if (!executablePath) throw new Error(NO_CHROMIUM);
  const scripts = new Map<string | undefined, string>();
  for (const [path, entry] of Object.entries(modules)) scripts.set(path, await bundle(entry));
  const browser = await chromium.launch({ executablePath, args: ["--no-proxy-server"] });
  const server = createServer((request, response) => {
    const script = scripts.get(request.url);
    response.setHeader(
      "content-type",
      `${script === undefined ? "text/html" : "text/javascript"}; charset=utf-8`,
    );
    response.end(script ?? "<!doctype html>");
  });
  const close = (): Promise<void> => browser.close().finally(() => server.close());
  try {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const page = await browser.newPage();
    await page.goto(origin);
    return { page, origin, close };
  } catch (error) {
    await close();
    throw error;
  }
}
