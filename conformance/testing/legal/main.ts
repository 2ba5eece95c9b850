// Runs an unusual but legal subject. Once it has really been unusual, it makes the file WITNESS.
// Usage: node main.js client|server NAME [WITNESS]
import { writeFileSync } from "node:fs";
import { connect } from "../../../reference-impl/client/index.js";
import { createServer } from "../../../reference-impl/server/index.js";
import { EVERY_EXCHANGE, runClientAdapter } from "../../subjects/client-adapter.js";
import { runServerAdapter } from "../../subjects/server-adapter.js";
import { type LegalSubject, legalClients, legalServers } from "./subjects.js";

const [role, name = "", witness] = process.argv.slice(2);
const carriers = ["duplex", "sse", "poll"] as const;
let witnessed = false;

function apply<Options>(subjects: Record<string, LegalSubject<Options>>): Promise<Partial<Options>> {
  const subject = subjects[name];
  if (!subject) {
    throw new Error(`there is no legal ${role} "${name}"`);
  }
  return subject.apply(() => {
    if (witness && !witnessed) {
      witnessed = true;
      writeFileSync(witness, "");
    }
  });
}

if (role === "client") {
  await runClientAdapter({
    name,
    carriers,
    connect,
    exchanges: EVERY_EXCHANGE,
    ...(await apply(legalClients)),
  });
} else {
  await runServerAdapter({
    name,
    carriers,
    createServer,
    createSpare: createServer,
    ...(await apply(legalServers)),
  });
}
