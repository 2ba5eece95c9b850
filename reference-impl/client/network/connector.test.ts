import { expect, onTestFinished, test, vi } from "vitest";
import { makeCredentials } from "../../../conformance/networks/pieces/certificates.js";
import { barrier, startClient, startServer } from "../../../test/pair.js";

const [asked, read] = [barrier(), barrier()];
vi.mock("system-ca", () => ({
  systemCertsAsync() {
    asked.resolve();
    return read;
  },
}));

test("the time that the system's store takes to read is not blamed on the network", async () => {
  const tls = await makeCredentials({ names: ["127.0.0.1"] });
  const { url } = await startServer({}, { tls });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => vi.useRealTimers());

  const started = startClient(url, { proxy: false, carriers: ["duplex"] });
  await asked;
  vi.advanceTimersByTime(21_000);
  read.resolve([tls.ca]);
  expect((await started).client.state.carrier).toBe("duplex");
});
