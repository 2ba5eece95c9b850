import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { caller, folder, workspace } from "../../test/workspace.js";
import { workspaceTools } from "./index.js";

const edit = (old_text, new_text, path = "f") => ({ path, old_text, new_text });

describe("confinement", () => {
  test.each([
    "../x",
    "OUTSIDE/secret",
    "file-link",
    "dir-link/secret",
    "dir-link/new/deep",
    "dangling",
    "dangling-dir/x",
    "chain",
  ])("no tool reaches %s", async (given) => {
    const outside = folder({ secret: "secret" });
    const { at, call, diffs } = workspace({ f: "mine" });
    symlinkSync(outside.at("secret"), at("file-link"));
    symlinkSync(outside.root, at("dir-link"));
    symlinkSync(outside.at("new"), at("dangling"));
    symlinkSync(outside.at("new-dir"), at("dangling-dir"));
    symlinkSync("dangling", at("chain"));
    const path = given.replace("OUTSIDE", outside.root);
    for (const [name, input] of [
      ["read_file", { path }],
      ["list_files", { path }],
      ["search", { path, pattern: "s" }],
      ["write_file", { path, content: "x" }],
      ["edit_file", edit("secret", "x", path)],
      ["delete_file", { path }],
      ["move_file", { path, new_path: "g" }],
      ["move_file", { path: "f", new_path: path }],
    ])
      await expect(call(name, input)).rejects.toThrow("outside the workspace");
    expect(await call("search", { pattern: "secret" })).toBe("no matches");
    expect([readdirSync(outside.root), outside.read("secret"), diffs]).toEqual([["secret"], "secret", []]);
  });

  test("links within the workspace lead to the real file, and stay links", async () => {
    const { at, call, read, diffs } = workspace({ "src/f": "a\n", "..dots": "fine" });
    symlinkSync("src/f", at("link"));
    symlinkSync("src/later", at("dangling"));
    await call("read_file", { path: at("src/f") });
    await call("edit_file", edit("a", "b", "link"));
    await call("write_file", { path: "dangling", content: "c" });
    await expect(call("delete_file", { path: "link" })).rejects.toThrow("symbolic link to src/f");
    expect([read("src/f"), read("src/later"), lstatSync(at("link")).isSymbolicLink()]).toEqual([
      "b\n",
      "c",
      true,
    ]);
    expect(diffs.map(({ path }) => path)).toEqual(["src/f", "src/later"]);
    expect(await call("read_file", { path: "..dots" })).toBe("fine");
  });

  test(".git, link loops and named pipes are refused", async () => {
    const { at, call } = workspace({ ".git/config": "" });
    symlinkSync(".git", at("alias"));
    symlinkSync("missing/../loop", at("loop"));
    execFileSync("mkfifo", [at("fifo")]);
    for (const path of [".git/hooks/pre-commit", "alias/hooks/x", "sub/.GIT/config"])
      await expect(call("write_file", { path, content: "" })).rejects.toThrow("is in .git");
    await expect(call("write_file", { path: "loop", content: "" })).rejects.toThrow("loop of symbolic links");
    await expect(call("read_file", { path: "fifo" })).rejects.toThrow("not a regular file");
    await expect(call("search", { path: "fifo", pattern: "x" })).rejects.toThrow("not a regular file");
  });

  test("only the tools that change nothing run without approval", () => {
    const free = workspace().tools.filter((tool) => !tool.needsApproval);
    expect(free.map(({ name }) => name)).toEqual(["read_file", "list_files", "search"]);
  });
});

describe("anchoring", () => {
  test.each([
    ["edit_file", edit("one", "two")],
    ["write_file", { path: "f", content: "two" }],
    ["delete_file", { path: "f" }],
  ])("%s needs the text that this task read", async (name, input) => {
    const { call, write, read, diffs } = workspace({ f: "one\n" });
    await call("read_file", { path: "f" }, { task: {} });
    await expect(call(name, input)).rejects.toThrow("f has not been read in this task");
    await call("read_file", { path: "f" });
    write("f", "one ");
    await expect(call(name, input)).rejects.toThrow("f has changed since it was read");
    expect([read("f"), diffs]).toEqual(["one ", []]);
    await call("read_file", { path: "f" });
    await call(name, input);
    expect(diffs).toHaveLength(1);
  });

  test("an overwrite needs every line to have been read", async () => {
    const { call, read } = workspace({ f: "a\nb\nc\n" });
    await call("read_file", { path: "f", start_line: 3 });
    await call("edit_file", edit("c", "d"));
    await call("read_file", { path: "f", start_line: 2 });
    await expect(call("write_file", { path: "f", content: "x" })).rejects.toThrow("only part of f");
    await call("read_file", { path: "f", end_line: 1 });
    await call("write_file", { path: "f", content: "x" });
    expect(read("f")).toBe("x");
  });

  test("50 edits at once all apply, in order, and a rival task's is refused", async () => {
    const numbers = Array.from({ length: 50 }, (_, i) => i);
    const { call, read, diffs } = workspace({ f: numbers.map((i) => `<${i}>\n`).join("") });
    const rival = { task: {} };
    await Promise.all([call("read_file", { path: "f" }), call("read_file", { path: "f" }, rival)]);
    const edits = numbers.map((i) => call("edit_file", edit(`<${i}>`, `[${i}]`)));
    await expect(call("write_file", { path: "f", content: "" }, rival)).rejects.toThrow("has changed");
    await Promise.all(edits);
    expect(read("f")).toBe(numbers.map((i) => `[${i}]\n`).join(""));
    expect(diffs.map(({ hunks }) => Number(/^\+\[(\d+)/m.exec(hunks)[1]))).toEqual(numbers);
  });

  test("wherever a cancel or the user's own save lands, the file, the outcome and the diffs agree", async () => {
    for (const interfere of ["cancel", "save"]) {
      const outcomes = new Set();
      for (let checkpoint = 1; checkpoint <= 4; checkpoint++) {
        const { root, call, read, write, diffs } = workspace({ f: "old" });
        await call("read_file", { path: "f" });
        let left = checkpoint;
        const throwIfAborted = () => {
          if (--left === 0 && interfere === "cancel") throw new Error("cancelled");
          if (left === 0 && checkpoint <= 2) write("f", "saved");
        };
        const done = await call("edit_file", edit("old", "new"), { signal: { throwIfAborted } }).catch(
          () => false,
        );
        outcomes.add(Boolean(done));
        const untouched = interfere === "save" ? "saved" : "old";
        expect([read("f"), diffs.length, readdirSync(root)]).toEqual(
          done ? ["new", 1, ["f"]] : [untouched, 0, ["f"]],
        );
      }
      expect(outcomes.size).toBe(2);
    }
  });
});

describe("bytes", () => {
  test.each([
    ["LF in a CRLF file", "a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", "a\r\nx\r\ny\r\nc\r\n"],
    ["new lines within a CRLF line", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["a match that starts at a CRLF", "a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["CRLF in an LF file", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
    ["mixed endings", "a\nb\r\nc\nd\r\n", "a\nb\nc\nd\n", "x\nb\nc\nd\n", "x\nb\r\nc\nd\r\n"],
    ["a BOM", "\ufeffa\n", "a", "b", "\ufeffb\n"],
    ["a BOM in old_text alone", "\ufeffa\n", "\ufeffa", "b", "\ufeffb\n"],
    ["$ and an emoji", "x 😀\ry", "x", "$&$1", "$&$1 😀\ry"],
  ])("an edit with %s", async (_, before, oldText, newText, after) => {
    const { at, call, read } = workspace({ f: before });
    chmodSync(at("f"), 0o751);
    await call("read_file", { path: "f" });
    await call("edit_file", edit(oldText, newText));
    expect([read("f"), statSync(at("f")).mode & 0o7777]).toEqual([after, 0o751]);
  });

  test("an overwrite keeps the BOM and the endings, and the same text is no change", async () => {
    const { call, read, diffs } = workspace({ f: "\ufeffa\r\nb\r\n" });
    await call("read_file", { path: "f" });
    expect(await call("write_file", { path: "f", content: "a\nb\n" })).toContain("nothing changed");
    await call("write_file", { path: "f", content: "c\nd\n" });
    expect([read("f"), diffs.length]).toEqual(["\ufeffc\r\nd\r\n", 1]);
  });

  test.each([
    ["Latin-1", Buffer.from("café", "latin1")],
    ["UTF-16", Buffer.from("\ufeffcafe", "utf16le")],
    ["UTF-16 without a BOM", Buffer.from("cafe", "utf16le")],
  ])("%s is refused by name, and can still be moved", async (_, bytes) => {
    const { at, call } = workspace({ f: bytes });
    for (const [name, input] of [
      ["read_file"],
      ["delete_file"],
      ["edit_file", edit("c", "")],
      ["write_file", { content: "" }],
    ])
      await expect(call(name, { path: "f", ...input })).rejects.toThrow("f is not UTF-8");
    await call("move_file", { path: "f", new_path: "d/g" });
    expect(readFileSync(at("d/g"))).toEqual(bytes);
  });

  test.each([
    ["edit_file", edit("z", ""), "not found in f"],
    ["edit_file", edit("aa", ""), "more than once"],
    ["edit_file", edit("", "x"), "old_text"],
    ["edit_file", edit("aaa", "\ud83d"), "half a surrogate pair"],
    ["write_file", { path: "f", content: "x", append: true }, "append"],
    ["write_file", { path: "f" }, "content"],
    ["write_file", { path: ".", content: "" }, ". is a directory"],
    ["write_file", { path: "f", content: "x".repeat(2 ** 22 + 1) }, "the limit is 4 MiB"],
    ["move_file", { path: "g", new_path: "f" }, "f already exists"],
  ])("%s refuses bad input (%#)", async (name, input, message) => {
    const { call, read, diffs } = workspace({ f: "aaa", g: "" });
    await call("read_file", { path: "f" });
    await expect(call(name, input)).rejects.toThrow(message);
    expect([read("f"), diffs]).toEqual(["aaa", []]);
  });
});

test("each kind of change is reported as its preview showed it", async () => {
  const { at, call, tools, diffs } = workspace();
  const previews = [];
  const step = async (name, input) => {
    previews.push(await tools.find((tool) => tool.name === name).preview(input));
    await call(name, input);
  };
  await step("write_file", { path: "d/f", content: "a\n" });
  chmodSync(at("d/f"), 0o755);
  await step("move_file", { path: "d/f", new_path: "g" });
  await step("edit_file", edit("a", "b", "g"));
  await step("delete_file", { path: "g" });
  expect(diffs).toEqual([
    { kind: "create", path: "d/f", hunks: "@@ -0,0 +1,1 @@\n+a\n", executable: false },
    { kind: "rename", path: "g", oldPath: "d/f", hunks: "", executable: true },
    { kind: "modify", path: "g", hunks: "@@ -1,1 +1,1 @@\n-a\n+b\n", executable: true },
    { kind: "delete", path: "g", hunks: "@@ -1,1 +0,0 @@\n-b\n", executable: true },
  ]);
  expect([previews, existsSync(at("g"))]).toEqual([diffs, false]);
});

test("a listener that fails does not fail a change that was made", async () => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const call = caller(workspaceTools({ root: folder().root, onDiff: () => Promise.reject("no log") }));
  expect(await call("write_file", { path: "f", content: "" })).toBe("created f");
  expect(logged).toHaveBeenCalledWith("no log");
});
