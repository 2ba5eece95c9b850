// A client under a heap cap. It gives a hostile server all the openings it can, and uses an honest one beside it.
import { connect, TextBuffer } from "../../reference-impl/client/index.js";
import { reportMemory } from "./memory.js";
import { Tally, User } from "./user.js";

const { hostile, honest } = JSON.parse(process.argv[2] ?? "{}") as { hostile: string; honest: string };
const large = "x".repeat(2 ** 20);
const read = { name: "read", description: "", inputSchema: {}, needsApproval: false, run: () => large };

const tally = new Tally();
const user = await User.connect(honest, "honest", tally);
const client = await connect(hostile, { token: "victim", carriers: ["duplex"] });
client.open(new TextBuffer("file:///large.txt", large));
// Starts a task, and reads no more than its first event.
client
  .task("", { tools: [read] })
  .next()
  .catch(() => {});
const pipe = await client.pipe("any");
void (async () => {
  for (const bytes = new Uint8Array(65_536); ; ) await pipe.write(bytes);
})().catch(() => {});

reportMemory("ready", async () => {
  await Promise.all([user.task(10, 0), user.complete()]);
  if (tally.violations.length + Object.keys(tally.failures).length > 0)
    throw new Error(JSON.stringify(tally));
});
