import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, onTestFinished, test } from "vitest";
import { samplesOf } from "./samples.js";

test("every TypeScript sample in the README and the guides compiles against the built package", () => {
  mkdirSync(".cache", { recursive: true });
  const folder = mkdtempSync(".cache/samples-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const pages = ["README.md", ...readdirSync("docs").map((page) => `docs/${page}`)].filter((page) =>
    page.endsWith(".md"),
  );
  const files = pages.flatMap((page) =>
    samplesOf(page).map((code, index) => {
      const file = join(folder, `${page.replace("/", "-")}-${index + 1}.mts`);
      // A sample of a new network is written as it would be in the lab's own folder.
      writeFileSync(file, code.replaceAll('"../pieces/', '"../../dist/conformance/networks/pieces/'));
      return file;
    }),
  );
  const options = {
    strict: true,
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2024.d.ts"],
    types: ["node"],
    skipLibCheck: true,
  };
  const program = ts.createProgram([...files, "test/fixtures/sample-names.d.ts"], options);
  const errors = ts
    .getPreEmitDiagnostics(program)
    .map(
      ({ file, messageText }) => `${file?.fileName}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`,
    );
  expect(errors).toEqual([]);
  expect(files.length).toBeGreaterThan(10);
});
