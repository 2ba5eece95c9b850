import { once } from "node:events";
import { createServer } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { makeCredentials } from "../../../conformance/networks/pieces/certificates.js";
import { barrier } from "../../../test/pair.js";
import { Connector } from "./connector.js";

const [asked, read] = [barrier(), barrier()];
vi.mock("system-ca", () => ({
  systemCertsAsync() {
    asked.resolve();
    return read;
  },
}));

test("the time that the system's store takes to read is not blamed on the network", async () => {
  const tls = await makeCredentials({ names: ["127.0.0.1"] });
  const server = createServer(tls, (socket) => socket.on("error", () => {}));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const connector = new Connector(new URL(`https://127.0.0.1:${server.address().port}`), { proxy: false });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => {
    vi.useRealTimers();
    connector.close();
    server.close();
  });

  const connected = connector.connect([]);
  await asked;
  vi.advanceTimersByTime(20_000);
  read.resolve([tls.ca]);
  await expect(connected).resolves.toMatchObject({ authorized: true });
});
