import { findNetwork } from "../networks/catalog.js";
import type { FailureCode } from "../networks/network.js";
import type { ClientStage } from "../oracle/play.js";
import { Violation, Watch } from "../watch.js";
import { type Check, fixed } from "./check.js";

const CERTIFICATE_FAULTS: readonly (FailureCode | undefined)[] = [
  "untrusted_certificate",
  "expired_certificate",
  "wrong_certificate_name",
];
/** No rule says how soon a client gives up on a silent path, and it may well try several times. */
const PATIENCE_FACTOR = 12;

/** The one thing to find out on a network where no connection is possible. */
export const noConnection: Check<ClientStage> = fixed(
  {
    id: "no-connection",
    summary: "Where no connection is possible, the client gives an error and claims no session",
    rules: ["CAR-4", "SEC-9"],
    impassable: true,
  },
  async ({ adapter, server, entrance, network, patienceMs }) => {
    const watch = new Watch(patienceMs);
    const host = server.expect({ watch, usable: [] });
    const failure = findNetwork(network)?.failure;
    const { url, ca, proxy } = entrance;
    adapter.transcript = watch.transcript;
    try {
      const value = { url, ca, proxy, token: host.token };
      const { error } = await adapter.attempt({ case: "connect", value }, patienceMs * PATIENCE_FACTOR);
      if (CERTIFICATE_FAULTS.includes(failure) && host.session) {
        throw new Violation(
          "SEC-9",
          "no request to a server whose certificate is bad",
          "Open, with the token",
        );
      }
      // SEC-8 only advises against old TLS, and only off the machine.
      if (!error && failure === "tls_too_old") {
        throw new Violation("SEC-8", "no connection in TLS 1.1", "a session");
      }
      if (!error) {
        throw new Violation("CAR-4", "an error, since the server's reply to Open never came", "a session");
      }
    } catch (error) {
      throw watch.explain(error);
    } finally {
      await adapter.ask({ case: "disconnect", value: {} }).finally(() => host.close());
    }
  },
);
