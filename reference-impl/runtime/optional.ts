import { createRequire } from "node:module";
import { TowlineError } from "../session/errors.js";

const require = createRequire(import.meta.url);

/** Throws an error that says what to install, unless the optional package `name` is there. */
export function requireOptional(name: string, purpose: string): void {
  try {
    require.resolve(name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") return;
    const { peerDependencies } = require("towline/package.json") as {
      peerDependencies: Record<string, string>;
    };
    const install = `npm install "${name}@${peerDependencies[name]}"`;
    throw new TowlineError(
      "failed_precondition",
      `${purpose} needs the package ${name}. Beside Towline, run: ${install}`,
    );
  }
}
