import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import ts from "typescript";
import { expect, test } from "vitest";

const CORE = ["gen", "runtime", "session"];
const MIDDLE = [...CORE, "carriers", "exchanges"];

/** What each part may import, beside itself. */
const ALLOWED = {
  gen: [],
  session: ["gen"],
  runtime: ["session"],
  carriers: CORE,
  exchanges: CORE,
  client: MIDDLE,
  server: MIDDLE,
  worker: [...MIDDLE, "server"],
  doctor: [...MIDDLE, "client"],
  tools: [...MIDDLE, "client"],
  agent: [...MIDDLE, "client", "server"],
  conformance: ["gen"],
};

const partOf = (path) => path.replace(/^reference-impl\//, "").split("/")[0];

test("imports point one way, and only the suite's subjects import the reference", () => {
  const wrong = ["gen", "reference-impl", "conformance"]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
    .filter((file) => /(?<!\.test)\.ts$/.test(file) && !/^conformance\/(subjects|testing)\//.test(file))
    .flatMap((file) =>
      ts
        .preProcessFile(readFileSync(file, "utf8"))
        .importedFiles.filter(({ fileName }) => /^(\.|towline\/)/.test(fileName))
        .map(({ fileName }) => (fileName.startsWith(".") ? join(dirname(file), fileName) : fileName))
        .filter((target) => ![partOf(file), ...ALLOWED[partOf(file)]].includes(partOf(target)))
        .map((target) => `${file} imports ${target}`),
    );
  expect(wrong).toEqual([]);
});

const bundle = (entry, options) =>
  build({ entryPoints: [entry], bundle: true, format: "esm", write: false, metafile: true, ...options });

test("importing the client loads nothing of the server or the suite", async () => {
  const { metafile } = await bundle("dist/reference-impl/client/index.js", {
    platform: "node",
    packages: "external",
  });
  expect(Object.keys(metafile.inputs).filter((file) => /server|conformance|hub/.test(file))).toEqual([]);
});

test("the browser client is at most 50 KB gzipped", async () => {
  const { outputFiles } = await bundle("dist/reference-impl/client/index.js", {
    platform: "browser",
    minify: true,
  });
  const { length } = gzipSync(outputFiles[0].contents);
  console.log(`the browser client is ${length} bytes gzipped`);
  expect(length).toBeLessThanOrEqual(50_000);
});
