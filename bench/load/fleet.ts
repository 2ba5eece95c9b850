import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Site } from "../../conformance/networks/pieces/site.js";
import { findServer, freePort, startProgram } from "../../conformance/networks/programs/child-program.js";
import { Measured } from "./memory.js";
import type { NodeOptions } from "./node.js";

const ROOT = join(createRequire(import.meta.url).resolve("towline/package.json"), "..");

export interface RunningRedis {
  readonly url: string;
  stop(): Promise<void>;
  /** Starts it again, on the same port and files. */
  start(): Promise<void>;
}

export interface RunningNode {
  readonly url: string;
  readonly port: number;
  readonly process: Measured;
}

function program(...names: string[]): string {
  const found = names.map((name) => findServer(name)).find(Boolean);
  if (!found) throw new Error(`${names[0]} is missing. Install it: apt install ${names[0]}`);
  return found;
}

function newSite(seed = 0): Site {
  return new Site({ upstream: new URL("http://127.0.0.1"), seed });
}

/** The programs of one run, all on loopback. `close` ends them, and so does the death of this process. */
export class Fleet {
  readonly site: Site;

  constructor(seed = 0) {
    this.site = newSite(seed);
  }

  /** Set up as docs/production.md asks, unless `flags` say otherwise. */
  async redis(...flags: string[]): Promise<RunningRedis> {
    const command = program("redis-server", "valkey-server");
    const port = await freePort();
    const folder = await mkdtemp(join(tmpdir(), "towline-redis-"));
    const durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""];
    const args = ["--bind", "127.0.0.1", "--port", String(port), "--dir", folder, ...durable, ...flags];
    let site = newSite();
    const start = async (): Promise<void> => {
      site = newSite();
      await startProgram(site, { command, setUp: () => ({ files: {}, args }), ready: /Ready to accept/i });
    };
    this.site.defer(() => site.close().then(() => rm(folder, { recursive: true, force: true })));
    await start();
    return { url: `redis://127.0.0.1:${port}`, stop: () => site.close(), start };
  }

  async node(options: NodeOptions = {}): Promise<RunningNode> {
    const process = new Measured("./node.js", options);
    this.site.defer(() => process.stop());
    const url = await process.next<string>();
    return { url, port: Number(new URL(url).port), process };
  }

  /** nginx with the compose example's configuration, in front of these ports. With `tls`, it carries `duplex` too. */
  async nginx(
    ports: readonly number[],
    tls?: { readonly cert: string; readonly key: string },
  ): Promise<string> {
    const port = await freePort();
    const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
      (name) => `${name}_temp_path ${name};`,
    );
    const secure = " ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem";
    const example = readFileSync(join(ROOT, "examples/compose/nginx.conf"), "utf8")
      .replace(/server node1:7433(.*)\n.*node2.*/g, (_, rest) =>
        ports.map((to) => `server 127.0.0.1:${to}${rest}`).join(""),
      )
      .replace("listen 8080;", `listen 127.0.0.1:${port}${tls ? secure : ""};`)
      .replace("http {", `http { ${paths.join(" ")}`);
    const files = {
      "nginx.conf": `daemon off; pid nginx.pid; error_log stderr notice;\n${example}`,
      ...(tls && { "cert.pem": tls.cert, "key.pem": tls.key }),
    };
    await startProgram(this.site, {
      command: program("nginx"),
      setUp: (folder) => ({ files, args: ["-p", `${folder}/`, "-c", "nginx.conf", "-e", "stderr"] }),
      dropsPrivileges: true,
      ready: /start worker process \d/,
    });
    return `${tls ? "https" : "http"}://127.0.0.1:${port}`;
  }

  close(): Promise<void> {
    return this.site.close();
  }
}
