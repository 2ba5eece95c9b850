import { describe, expect, test } from "vitest";
import { caller, folder, workspace } from "../../test/workspace.js";
import { workspaceTools } from "./index.js";

const TREE = {
  ".gitignore": "build/\r\n*.log\r\n!kept.log\r\n",
  "build/out": "hit",
  "a.log": "hit",
  "kept.log": "hit",
  empty: "",
  image: "hit\n\0",
  "src/.gitignore": "/local",
  "src/local": "hit",
  "src/b.log": "hit",
  "src/a: é.txt": "\ufeffhit\r\nmiss\r\n--hit\r\n",
};

test.each([
  ["a repository", { ".git/config": "hit" }],
  ["a plain directory", {}],
])("in %s, ignored and binary files are left out", async (_, more) => {
  const { call } = workspace({ ...TREE, ...more });
  expect(await call("list_files")).toBe(".gitignore\nempty\nkept.log\nsrc/.gitignore\nsrc/a: é.txt");
  expect(await call("list_files", { path: "src" })).toBe("src/.gitignore\nsrc/a: é.txt");
  expect(await call("search", { pattern: "^hit$", path: null })).toBe("kept.log:1:hit\nsrc/a: é.txt:1:hit");
  expect(await call("search", { pattern: "--hit" })).toBe("src/a: é.txt:3:--hit");
  expect(await call("search", { pattern: "hit", path: "build" })).toBe("build/out:1:hit");
  await expect(call("search", { pattern: "hit", path: "image" })).rejects.toThrow("image is a binary file");
});

test("a .gitignore above the repository does not apply", async () => {
  const { at } = folder({ ".gitignore": "*", "project/.git/config": "", "project/f": "" });
  expect(await caller(workspaceTools({ root: at("project") }))("list_files")).toBe("f");
});

test.for([
  ["no repository", {}],
  ["a repository that ignores it", { ".git/config": "" }],
])("a .gitignore above a workspace in %s does not apply, and its own does", async ([, more]) => {
  const files = {
    "project/.gitignore": "/src/out\n*.log",
    "project/src/f": "",
    "project/src/out": "",
    "project/src/a.log": "",
  };
  const { at } = folder({ ".gitignore": "*", ...files, ...more });
  const call = caller(workspaceTools({ root: at("project") }));
  expect([await call("list_files"), await call("list_files", { path: "src" })]).toEqual([
    ".gitignore\nsrc/f",
    "src/f",
  ]);
});

test("in a folder of clones, a clone's .gitignore applies to a path within it", async () => {
  const { call } = workspace({ "clone/.gitignore": ".env", "clone/src/.env": "", "clone/src/f": "" });
  expect(await call("list_files", { path: "clone/src" })).toBe("clone/src/f");
});

test("a workspace within a repository follows that repository's .gitignore", async () => {
  const { at } = folder({ ".git/config": "", ".gitignore": "*.log", "project/f": "", "project/a.log": "" });
  expect(await caller(workspaceTools({ root: at("project") }))("list_files")).toBe("f");
});

test("a pattern that would backtrack for ever is answered, and a wrong one is explained", async () => {
  const { call } = workspace({ f: `${"a".repeat(100_000)}!\n` });
  expect(await call("search", { pattern: "^(a+)+$" })).toBe("no matches");
  expect((await call("search", { pattern: "a!" })).length).toBeLessThan(500);
  await expect(call("search", { pattern: "(" })).rejects.toThrow("unclosed group");
  await expect(call("list_files", { path: "nowhere" })).rejects.toThrow("nowhere does not exist");
});

test("long answers are cut and say so, and a listing keeps the top of the tree", async () => {
  const deep = Array.from({ length: 400 }, (_, i) => [`a/${"n".repeat(200)}${i}`, "hit\n"]);
  const { call } = workspace({ ...Object.fromEntries(deep), z: "" });
  const answers = [await call("list_files"), await call("search", { pattern: "hit" })];
  expect(answers[0]).toMatch(/\nz\n\[truncated at \d+ files/);
  expect(answers[1]).toMatch(/:1:hit\n\[truncated at \d+ matches/);
  for (const answer of answers) expect(answer.length).toBeLessThan(66_000);
});

describe("read_file", () => {
  test("gives a range of lines exactly", async () => {
    const { call } = workspace({ f: "a\r\nb\r\nc", empty: "" });
    expect(await call("read_file", { path: "f", start_line: 2, end_line: 2 })).toBe("b\r\n");
    expect(await call("read_file", { path: "f", start_line: 3, end_line: 9 })).toBe("c");
    expect(await call("read_file", { path: "empty" })).toBe("");
    await expect(call("read_file", { path: "f", start_line: 4 })).rejects.toThrow("f ends at line 3");
  });

  test("says where to read on", async () => {
    const text = Array.from({ length: 20_000 }, (_, i) => `${i}\n`).join("");
    const { call } = workspace({ f: text, wide: `a${"😀".repeat(40_000)}` });
    const [, first, line] = /^(.*)\[truncated: read on with start_line (\d+)\]$/s.exec(
      await call("read_file", { path: "f" }),
    );
    expect(first + (await call("read_file", { path: "f", start_line: Number(line) }))).toBe(text);
    expect(await call("read_file", { path: "wide" })).toMatch(/😀\n\[truncated: line 1 has 14466 more/);
  });
});
