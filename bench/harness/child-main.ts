// The entry of every measured process. The first call makes its role, and later ones are the role's methods.
import type { Call, Outcome } from "./child.js";

type Methods = Record<string, (...args: unknown[]) => unknown>;

let role: Methods | undefined;

async function perform({ name, args }: Call): Promise<unknown> {
  if (role) return role[name]?.(...args);
  const roles: Methods = await import(process.argv[2] as string);
  role = (await roles[name]?.(...args)) as Methods;
  return undefined;
}

function report(outcome: Outcome): void {
  if (process.connected) process.send?.(outcome);
}

process.on("message", (call: Call) =>
  perform(call).then(
    (value) => report({ id: call.id, value }),
    (error: unknown) =>
      report({ id: call.id, error: error instanceof Error ? error.message : String(error) }),
  ),
);
// An orderly exit is what writes a CPU profile.
process.on("disconnect", () => process.exit());
