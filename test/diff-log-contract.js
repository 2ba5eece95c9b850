import { describe, expect, onTestFinished, test } from "vitest";

const KEY = { principal: "ada", workspace: "/home/ada/project" };

/** A valid diff that its id tells apart from any other. */
export function sampleDiff(id) {
  return { id, kind: "create", path: `${id}.txt`, hunks: `@@ -0,0 +1 @@\n+${id}\n`, executable: false };
}

export async function readAll(log, key, after) {
  const diffs = [];
  for await (const diff of log.read(key, after)) diffs.push(diff);
  return diffs;
}

const samples = (...ids) => ids.map(sampleDiff);
const range = (count) => Array.from({ length: count }, (_, i) => i + 1);
const idsOf = async (...args) => (await readAll(...args)).map(({ id }) => id);

/**
 * Defines the tests that every `DiffLog` must pass. `newStore` is called within each test. It makes an empty store,
 * and gives a function that opens a `DiffLog` on that store, each time as another server would.
 */
export function diffLogContract(name, newStore) {
  const start = async () => {
    const opener = await newStore();
    const open = async () => {
      const log = await opener();
      onTestFinished(() => log.close());
      return log;
    };
    return { open, log: await open() };
  };
  describe(`${name} is a DiffLog`, () => {
    orderTests(start);
    contentTests(start);
    sharingTests(start);
  });
}

function orderTests(start) {
  test("versions count from 1, and read gives those after a version", async () => {
    const { log } = await start();
    const ids = range(250).map((n) => `d${n}`);
    expect(await log.append(KEY, samples(...ids.slice(0, 2)))).toEqual([1, 2]);
    expect(await log.append(KEY, samples(...ids.slice(2)))).toEqual(range(250).slice(2));
    expect((await readAll(log, KEY)).map(({ version }) => version)).toEqual(range(250));
    for (const after of [0, 1, 122, 249, 250, 999])
      expect(await idsOf(log, KEY, after)).toEqual(ids.slice(after));
  });

  test("an id that is known keeps its version and its content (DIF-5)", async () => {
    const { log } = await start();
    await log.append(KEY, samples("a", "b"));
    const again = [{ ...sampleDiff("b"), path: "other.txt" }, ...samples("c", "c", "a", "d")];
    expect(await log.append(KEY, again)).toEqual([2, 3, 3, 1, 4]);
    expect(await readAll(log, KEY)).toMatchObject(samples("a", "b", "c", "d"));
  });

  test("appends that overlap are recorded in the order of the calls", async () => {
    const { log } = await start();
    const versions = await Promise.all(range(200).map((n) => log.append(KEY, samples(`d${n}`))));
    expect(versions.flat()).toEqual(range(200));
  });

  test("a log with no diffs is empty, and is not listed", async () => {
    const { log } = await start();
    expect(await log.append(KEY, [])).toEqual([]);
    expect(await readAll(log, KEY)).toEqual([]);
    expect(await log.keys()).toEqual([]);
  });
}

function contentTests(start) {
  test("every field comes back exactly", async () => {
    const { log } = await start();
    const text = "\ufeffnul\0after \u2028 😀 e\u0301 \\u0000 '\"\r";
    const diffs = [
      {
        id: "x\0y",
        kind: "modify",
        path: "\ufeffé\n.txt",
        hunks: `@@ -1 +1 @@\n-${text}\n+\0\n`,
        executable: true,
      },
      { id: "x\0z", kind: "rename", path: "new", oldPath: "old ", hunks: "", executable: false },
      {
        id: "1",
        kind: "delete",
        path: "1e3",
        hunks: `@@ -1 +0,0 @@\n-${"é".repeat(2 ** 20)}\n`,
        executable: false,
      },
    ];
    await log.append(KEY, diffs);
    expect(await readAll(log, KEY)).toEqual(
      diffs.map((diff, i) => ({ ...diff, version: i + 1, recordedAt: expect.any(Date) })),
    );
  });

  test("principals and workspaces are kept apart, however alike their names (DIF-9)", async () => {
    const { log } = await start();
    const names = [
      "a:b c",
      "a b:c",
      "a b",
      "b a",
      "A b",
      "a b\0x",
      "a b\0y",
      "a \ufeffb",
      "a *",
      "1 1",
      "01 1",
    ];
    const keys = names
      .map((name) => name.split(" "))
      .map(([principal, workspace]) => ({ principal, workspace }));
    for (const [i, key] of keys.entries())
      expect(await log.append(key, samples("same", `d${i}`))).toEqual([1, 2]);
    for (const [i, key] of keys.entries()) expect(await idsOf(log, key)).toEqual(["same", `d${i}`]);
    const listed = await log.keys();
    expect(listed).toHaveLength(keys.length);
    expect(listed).toEqual(expect.arrayContaining(keys));
  });
}

function sharingTests(start) {
  test("diffs and their ids outlast the server that recorded them", async () => {
    const { log, open } = await start();
    await log.append(KEY, samples("a", "b"));
    const before = await readAll(log, KEY);
    await log.close();
    const next = await open();
    expect(await readAll(next, KEY)).toEqual(before);
    expect(await next.append(KEY, samples("b", "c"))).toEqual([2, 3]);
  });

  test("two servers that are sent the same diffs record each once", async () => {
    const { log, open } = await start();
    const send = async (target) => {
      const versions = [];
      for (const n of range(30)) versions.push(...(await target.append(KEY, samples(`d${n}`))));
      return versions;
    };
    expect(await Promise.all([await open(), log].map(send))).toEqual([range(30), range(30)]);
    expect(await readAll(log, KEY)).toHaveLength(30);
  });

  test("a closed log refuses diffs", async () => {
    const { log } = await start();
    await log.close();
    await expect(log.append(KEY, samples("a"))).rejects.toThrow();
  });
}
