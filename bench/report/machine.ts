import { readFileSync } from "node:fs";
import { arch, availableParallelism, cpus, totalmem, type } from "node:os";

const LIBRARIES = [
  "@connectrpc/connect-node",
  "@grpc/grpc-js",
  "socket.io",
  "ws",
  "@modelcontextprotocol/sdk",
  "vscode-languageserver-textdocument",
];

export function describeMachine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${memory}, ${type()} ${arch()}`;
}

export function libraryVersions(): Record<string, string> {
  const root = import.meta.resolve("towline/package.json");
  const versionOf = (name: string): string =>
    JSON.parse(readFileSync(new URL(`node_modules/${name}/package.json`, root), "utf8")).version;
  return {
    Node: process.versions.node,
    ...Object.fromEntries(LIBRARIES.map((name) => [name, versionOf(name)])),
  };
}
