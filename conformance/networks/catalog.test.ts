import { afterEach, describe, expect, test, vi } from "vitest";
import { defaultNetworks, findNetwork, networks } from "./catalog.js";
import type { CarrierName, Network } from "./network.js";
import { freePort } from "./programs/child-program.js";
import { dial, echo } from "./testing/client.js";
import { converse, roundTrip, type Scene, stage, streamEvents, type TestContext } from "./testing/scene.js";

const CARRIERS: CarrierName[] = ["duplex", "sse", "poll"];
const usable = networks.filter(({ carriers }) => carriers.length > 0);
const builtIn = usable.filter((network) => network.builtIn);

afterEach(() => void vi.useRealTimers());

/** Stops the clock, so that no timed fault strikes, and does what a gateway asks of every client. */
async function stageAtRest(context: TestContext, { name, trait }: Network, options = {}): Promise<Scene> {
  const { origin, path } = await stage(context, name, options);
  if (trait !== "high_latency" && trait !== "low_bandwidth") {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  }
  const url = trait === "redirect" ? path.url.replace(/:\d+/, "$&/moved") : path.url;
  const entry = { ...path, url, headers: trait === "cookies" ? { cookie: "gateway=admitted" } : {} };
  return { origin, path: entry };
}

function probe(scene: Scene, network: Network, carrier: CarrierName): Promise<unknown> {
  const padding = network.name === "buffer-after-2k" ? " ".repeat(1000) : "";
  const probes = {
    duplex: () => converse(scene, padding),
    sse: () => streamEvents(scene, padding),
    poll: () => roundTrip(scene.path),
  };
  return probes[carrier]();
}

test("names are unique, and each network has either carriers and a trait, or a failure", () => {
  for (const network of networks) {
    expect(findNetwork(network.name)).toBe(network);
    expect(network.trait !== undefined).toBe(network.carriers.length > 0);
    expect(network.failure !== undefined).toBe(network.carriers.length === 0);
  }
  expect(findNetwork("constructor")).toBeUndefined();
  expect(defaultNetworks.map(({ name }) => name)).toEqual(["direct", "cut", "buffer", "no-http2"]);
});

describe.for(builtIn)("$name", (network) => {
  test.for(network.carriers)("carries %s", async (carrier, context) => {
    await probe(await stageAtRest(context, network), network, carrier);
  });

  test.for(CARRIERS.filter((carrier) => !network.carriers.includes(carrier)))(
    "does not carry %s",
    async (carrier, context) => {
      const scene = await stageAtRest(context, network);
      const outcome = probe(scene, network, carrier).then(
        () => "carried",
        () => "failed",
      );
      // A probe that works needs four trips, so one that is overtaken by twelve is stuck.
      for (let trip = 0; trip < 12 && (await Promise.race([outcome, "open"])) === "open"; trip++) {
        await Promise.race([outcome, echo(scene.path, "barrier")]);
      }
      expect(await Promise.race([outcome, "stuck"])).not.toBe("carried");
    },
  );

  test.for(["http1", "https"] as const)("fronts an %s upstream with a base path", async (kind, context) => {
    const { origin, path } = await stageAtRest(context, network, { origin: kind, basePath: "/agent/" });
    await roundTrip(path);
    expect(origin.echoed[0]?.path).toBe("/agent/echo");
  });
});

test.for(networks)("$name takes the port that it is given, and frees it", async (network, context) => {
  const port = await freePort();
  const { path } = await stage(context, network.name, { port });
  expect(new URL(path.proxy ?? path.url)).toMatchObject({ hostname: "127.0.0.1", port: `${port}` });
  await path.close();
  await expect(dial({ url: `http://127.0.0.1:${port}` })).rejects.toMatchObject({ code: "ECONNREFUSED" });
});
