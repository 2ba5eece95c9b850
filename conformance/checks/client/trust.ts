import { type CertificateOptions, makeCredentials } from "../../networks/pieces/certificates.js";
import type { ClientStage } from "../../oracle/play.js";
import { PeerServer } from "../../peer/server.js";
import { Violation, Watch } from "../../watch.js";
import type { ClientCheck } from "./on-session.js";

const names = ["127.0.0.1"];

interface Scene {
  readonly certificate: CertificateOptions;
  /** Whether the client is given another root of the same name, and not the certificate's own. */
  readonly impostor?: boolean;
}

const FLAWS: Record<string, Scene> = {
  "from an issuer that it does not trust": { certificate: { names }, impostor: true },
  "for another name": { certificate: { names: ["other.towline.invalid"] } },
  "that has expired": { certificate: { names, expired: true } },
};

/** Whether the client's `Open`, and so its token, reached a server of its own with this certificate. */
async function opens({ adapter, patienceMs, carriers, tally }: ClientStage, scene: Scene): Promise<boolean> {
  const credentials = await makeCredentials(scene.certificate);
  const { ca } = scene.impostor ? await makeCredentials(scene.certificate) : credentials;
  const server = new PeerServer(credentials);
  const host = server.expect({ watch: new Watch(patienceMs), usable: carriers });
  try {
    const url = (await server.listen()).href.replace("http:", "https:");
    await adapter.attempt({ case: "connect", value: { url, ca, token: host.token } });
    await adapter.ask({ case: "disconnect", value: {} });
    tally.sessions += host.session ? 1 : 0;
    return host.session !== undefined;
  } finally {
    host.close();
    server.close();
  }
}

export const certificates: ClientCheck = {
  id: "certificates",
  summary: "The client sends nothing to a server whose certificate is flawed, with TLS or without",
  rules: ["SEC-9"],
  async run(stage) {
    for (const [flaw, scene] of Object.entries(FLAWS)) {
      if (await opens(stage, scene)) {
        throw new Violation("SEC-9", `no request to a server with a certificate ${flaw}`, "a call of Open");
      }
    }
    const sound = await opens(stage, { certificate: { names } });
    return sound
      ? undefined
      : { notExercised: "the client does not connect with a sound certificate either" };
  },
};
