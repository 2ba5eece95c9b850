import { createHash } from "node:crypto";

/** The longest name of a tool that model APIs take. */
const MAX_NAME = 64;

/** With no `__` in a server's name, no two servers' tools can clash, nor can one clash with a workspace tool. */
export function checkServerName(name: string): void {
  if (name.length > 24 || !/^[a-z\d-]+(_[a-z\d-]+)*$/i.test(name))
    throw new Error(
      `"${name}" cannot name an MCP server: use up to 24 letters, digits, - and single _ between them`,
    );
}

/** The name that the agent sees. One that has to be altered gets a hash of the original, which keeps it distinct. */
export function offeredName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  const plain = name.replace(/[^\w-]/g, "_");
  if (plain === name && name.length <= MAX_NAME) return name;
  return `${plain.slice(0, MAX_NAME - 9)}_${createHash("sha256").update(tool).digest("hex").slice(0, 8)}`;
}
