import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { MissingProgramError } from "../network.js";
import { LOOPBACK, type Site } from "../pieces/site.js";
import { type Address, onLoopback } from "../pieces/tcp-relay.js";
import { findProgram, START_TIMEOUT_MS, startProgram } from "./child-program.js";
import { ADDON_READY } from "./mitmproxy-addon.js";

const OFFICIAL_IMAGE = "mitmproxy/mitmproxy:12.2.1";
const CONTAINER_FOLDER = "/tmp/towline-lab";
const CONTAINER_PORTS = { proxy: 8080, control: 8081 };

/** This machine's loopback, as a container on a bridge sees it. */
export const HOST_FROM_CONTAINER = "host.testcontainers.internal";

/** Where mitmdump finds itself, which differs by engine. */
export interface Placement {
  readonly folder: string;
  readonly originHost: string;
  readonly listenHost: string;
  readonly ports: { readonly proxy: number; readonly control: number };
}

export interface Launch {
  /** The loopback port that mitmdump has to reach. */
  readonly originPort: number;
  readonly files: Record<string, string>;
  args(placement: Placement): string[];
  env(placement: Omit<Placement, "folder">): Record<string, string>;
}

export interface Launched {
  readonly proxy: Address;
  readonly control: Address;
  /** Completes "mitmdump 12.2.1 ...". */
  readonly where: string;
}

const ON_LOOPBACK = { originHost: LOOPBACK, listenHost: LOOPBACK, ports: { proxy: 0, control: 0 } };
const ON_BRIDGE = { originHost: HOST_FROM_CONTAINER, listenHost: "0.0.0.0", ports: CONTAINER_PORTS };

/** Runs mitmdump in a container if an engine answers, else from PATH, else from the private install. */
export async function launchMitmdump(site: Site, launch: Launch): Promise<Launched> {
  const wanted = process.env.TOWLINE_MITMPROXY_ENGINE || "auto";
  if (wanted === "container") {
    return inContainer(site, launch);
  }
  if (wanted !== "auto" && wanted !== "local") {
    throw new Error(`TOWLINE_MITMPROXY_ENGINE must be auto, container or local, not "${wanted}"`);
  }
  if (wanted !== "local" && !(await import("testcontainers").catch(() => undefined))) {
    return locally(site, launch, " (to use a container, run beside Towline: npm install testcontainers@11)");
  }
  if (wanted === "local" || !(await engineAnswers())) {
    return locally(site, launch, "");
  }
  // An engine that answers may still be unable to pull the image, behind just such a network as these.
  return inContainer(site, launch).catch((error: Error) =>
    locally(site, launch, ` (the container did not start: ${error.message.trim().split("\n")[0]})`),
  );
}

async function engineAnswers(): Promise<boolean> {
  const { getContainerRuntimeClient } = await import("testcontainers");
  return getContainerRuntimeClient().then(
    () => true,
    () => false,
  );
}

async function inContainer(site: Site, launch: Launch): Promise<Launched> {
  const { GenericContainer, TestContainers, Wait, getContainerRuntimeClient } = await import(
    "testcontainers"
  );
  const image = process.env.TOWLINE_MITMPROXY_IMAGE || OFFICIAL_IMAGE;
  const bridged = process.env.TOWLINE_MITMPROXY_NETWORK !== "host";
  const placement = { folder: CONTAINER_FOLDER, ...(bridged ? ON_BRIDGE : ON_LOOPBACK) };
  const engineHost = (await getContainerRuntimeClient()).info.containerRuntime.host;
  const engineIsLocal = engineHost === "localhost" || engineHost === LOOPBACK;

  class LabContainer extends GenericContainer {
    /** testcontainers publishes on every interface, which would open the upstream to the local network. */
    publishOnLoopback(ports: number[]): void {
      const binding = [{ HostIp: LOOPBACK, HostPort: "0" }];
      this.hostConfig.PortBindings = Object.fromEntries(ports.map((port) => [`${port}/tcp`, binding]));
    }
  }

  const ready = readyLine();
  const container = new LabContainer(image)
    .withEntrypoint(["mitmdump"])
    .withCommand(launch.args(placement))
    .withEnvironment(launch.env(placement))
    .withCopyContentToContainer(
      Object.entries(launch.files).map(([name, content]) => ({
        content,
        target: `${CONTAINER_FOLDER}/${name}`,
      })),
    )
    .withLogConsumer((stream) => stream.on("data", ready.read))
    .withWaitStrategy(Wait.forLogMessage("towline addon ready"))
    .withStartupTimeout(START_TIMEOUT_MS);
  if (bridged) {
    await TestContainers.exposeHostPorts(launch.originPort);
    container.withExposedPorts(...Object.values(CONTAINER_PORTS));
    if (engineIsLocal) {
      container.publishOnLoopback(Object.values(CONTAINER_PORTS));
    }
  } else {
    container.withNetworkMode("host");
  }

  const started = await container.start();
  site.defer(() => started.stop());
  const [, proxy, control] = await ready.match;
  const reach = (port: number): Address =>
    bridged
      ? { host: engineIsLocal ? LOOPBACK : engineHost, port: started.getMappedPort(port) }
      : onLoopback(port);
  return {
    proxy: reach(Number(proxy)),
    control: reach(Number(control)),
    where: `in a container of ${image}`,
  };
}

function readyLine(): { read(text: string): void; match: Promise<RegExpExecArray> } {
  let read = (_text: string) => {};
  const match = new Promise<RegExpExecArray>((resolve) => {
    read = (text) => {
      const found = ADDON_READY.exec(`${text}\n`);
      if (found) {
        resolve(found);
      }
    };
  });
  return { read, match };
}

async function locally(site: Site, launch: Launch, remark: string): Promise<Launched> {
  const onPath = findProgram("mitmdump");
  const install = join(packageRoot(), ".cache", "mitmproxy");
  const command = onPath ?? findProgram("mitmdump", [join(install, "bin"), join(install, "Scripts")]);
  if (!command) {
    throw new MissingProgramError(
      `mitmproxy is missing${remark}. Start a container engine such as Docker, or put mitmdump on PATH ` +
        "(uv tool install mitmproxy, or brew install mitmproxy), or run `npm run install-mitmproxy` in a clone.",
    );
  }
  const [, proxy, control] = await startProgram(site, {
    command,
    setUp: (folder) => ({ files: launch.files, args: launch.args({ folder, ...ON_LOOPBACK }) }),
    env: launch.env(ON_LOOPBACK),
    ready: ADDON_READY,
  });
  const where = (onPath ? "from PATH" : "from the private install in .cache/mitmproxy") + remark;
  return { proxy: onLoopback(Number(proxy)), control: onLoopback(Number(control)), where };
}

/** This file lies at different depths in the source and in the build. */
function packageRoot(): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json")) && dirname(folder) !== folder) {
    folder = dirname(folder);
  }
  return folder;
}
