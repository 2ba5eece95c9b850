// The message reference, from the descriptors and comments in proto/.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { posix } from "node:path";
import {
  createFileRegistry,
  type DescEnum,
  type DescField,
  type DescFile,
  type DescMessage,
  type DescService,
  fromBinary,
  ScalarType,
} from "@bufbuild/protobuf";
import { nestedTypes } from "@bufbuild/protobuf/reflect";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { getComments } from "@bufbuild/protoplugin";
import { slug } from "github-slugger";
import { messagesPath, ROOT, sourcePath } from "./repository.js";
import { markdownLine, markdownTable } from "./text.js";

/** One page a package, by its path on the stage. */
export function messagePages(): Map<string, string> {
  const buf = createRequire(`${ROOT}/`).resolve("@bufbuild/buf/bin/buf");
  const image = execFileSync(process.execPath, [buf, "build", "--as-file-descriptor-set", "-o", "-"], {
    cwd: ROOT,
    maxBuffer: Infinity,
  });
  const pages = new Map<string, string>();
  const files = [...createFileRegistry(fromBinary(FileDescriptorSetSchema, image)).files].filter(isOurs);
  for (const file of files.sort((a, b) => a.name.localeCompare(b.name))) {
    const start = `---\npageClass: messages-page\n---\n\n# ${file.proto.package}`;
    pages.set(pageOf(file), `${pages.get(pageOf(file)) ?? start}\n\n${describeFile(file)}\n`);
  }
  return pages;
}

function isOurs(file: DescFile): boolean {
  return file.name.startsWith("towline/");
}

function pageOf(file: DescFile): string {
  return messagesPath(`proto/${posix.dirname(file.name)}`);
}

function describeFile(file: DescFile): string {
  const path = `proto/${file.proto.name}`;
  const parts = [`## ${posix.basename(path)}`, `From [\`${path}\`](/${sourcePath(path)}).`];
  for (const type of [...file.services, ...nestedTypes(file)]) {
    if (type.kind !== "extension") parts.push(`### ${localName(type)}`, comment(type), members(type));
  }
  return parts.join("\n\n");
}

function members(type: DescService | DescMessage | DescEnum): string {
  if (type.kind === "service") {
    const stream = (streams: boolean): string => (streams ? "stream of " : "");
    const rows = type.methods.map((method) => [
      `\`${method.name}\``,
      stream(method.proto.clientStreaming) + typeLink(method.input),
      stream(method.proto.serverStreaming) + typeLink(method.output),
      comment(method),
    ]);
    return markdownTable(["Method", "Request", "Response", "Meaning"], rows);
  }
  if (type.kind === "enum") {
    const rows = type.values.map((value) => [`\`${value.name}\``, `${value.number}`, comment(value)]);
    return markdownTable(["Value", "No.", "Meaning"], rows);
  }
  if (type.fields.length === 0) return "It has no fields.";
  const rows = type.fields.map((field) => [
    `\`${field.name}\``,
    `${field.number}`,
    fieldType(field),
    comment(field),
  ]);
  const oneofs = type.oneofs.map((oneof) => {
    const names = oneof.fields.map(({ name }) => `\`${name}\``).join(", ");
    return `\`${oneof.name}\` is at most one of ${names}. ${comment(oneof)}`;
  });
  return [markdownTable(["Field", "No.", "Type", "Meaning"], rows), ...oneofs].join("\n\n");
}

function fieldType(field: DescField): string {
  const scalar = (type: ScalarType): string => ScalarType[type].toLowerCase();
  const named = field.message ?? field.enum;
  const type = named ? typeLink(named) : scalar(field.scalar as ScalarType);
  if (field.fieldKind === "map") return `map of ${scalar(field.mapKey)} to ${type}`;
  if (field.fieldKind === "list") return `repeated ${type}`;
  return field.proto.proto3Optional ? `optional ${type}` : type;
}

function typeLink(type: DescMessage | DescEnum): string {
  const name = localName(type);
  return isOurs(type.file) ? `[${name}](/${pageOf(type.file)}#${slug(name)})` : type.typeName;
}

function localName({ typeName, file }: DescService | DescMessage | DescEnum): string {
  return typeName.slice(file.proto.package.length + 1);
}

function comment(described: Parameters<typeof getComments>[0]): string {
  return markdownLine(getComments(described).leading ?? "");
}
