import { exec } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { compileFunction } from "node:vm";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { barrier, journal, startServer, TOKEN } from "../../test/pair.js";
import { documentStandIn, vscodeStandIn } from "./vscode-stand-in.js";

const require = createRequire(import.meta.url);

// The build type-checks first.
beforeAll(async () => {
  await promisify(exec)("npm run --silent build", { cwd: new URL(".", import.meta.url) }).catch(
    ({ stdout, stderr }) => {
      throw new Error(stdout + stderr);
    },
  );
});

/** Loads the bundle as CommonJS, activates it, and enters the token. */
async function activate(agent, token = TOKEN) {
  const { url } = await startServer(agent);
  const editor = vscodeStandIn({ url: String(url), token });
  const module = { exports: {} };
  const bundle = readFileSync(new URL(require("./package.json").main, import.meta.url), "utf8");
  compileFunction(bundle, ["require", "module", "exports"])(
    (name) => (name === "vscode" ? editor.vscode : require(name)),
    module,
    module.exports,
  );
  module.exports.activate(editor.context);
  onTestFinished(() => {
    for (const subscription of editor.context.subscriptions) subscription.dispose();
  });
  await editor.statuses.until(({ tooltip }) => tooltip === "Click to enter the token");
  await editor.handlers["towline.signIn"]();
  return editor;
}

async function complete(editor, document, cancelled = barrier()) {
  const provider = await editor.providers.until(Boolean);
  const onCancellationRequested = (listener) => {
    cancelled.then(listener);
    return { dispose() {} };
  };
  return provider.provideInlineCompletionItems(
    document,
    document.getText().length,
    {},
    { onCancellationRequested },
  );
}

test("it shows the carrier, offers a completion, and reports that it was accepted", async () => {
  const accepted = journal();
  const editor = await activate({ complete: ({ document }) => `<${document.text}>`, onAccept: accepted.add });
  const document = documentStandIn("a");
  await complete(editor, document);
  expect(editor.statuses.items.at(-1).text).toMatch(/^\$\(check\) Towline: (duplex|sse|poll)$/);

  document.append("b", editor.handlers.change);
  expect(await complete(editor, document)).toEqual([{ insertText: "<ab>", range: { start: 2, end: 2 } }]);
  document.append("<ab>", editor.handlers.change);

  expect((await accepted.until(Boolean)).document.text).toBe("ab<ab>");
});

test("it offers nothing for a document that has moved, even without an event", async () => {
  const document = documentStandIn("a");
  const editor = await activate({
    complete() {
      document.append("b");
      return "late";
    },
  });
  expect(await complete(editor, document)).toEqual([]);
});

test("VS Code's cancellation reaches the agent", async () => {
  const started = barrier();
  const aborted = barrier();
  const editor = await activate({
    async complete({ signal }) {
      started.resolve();
      aborted.resolve(once(signal, "abort"));
      await aborted;
      return "late";
    },
  });
  expect(await complete(editor, documentStandIn("a"), started)).toEqual([]);
  await aborted;
});

test("a refused token shows in the status bar", async () => {
  const editor = await activate({}, "wrong");
  const { text } = await editor.statuses.until(
    ({ tooltip }) => /token/.test(tooltip) && !/Click/.test(tooltip),
  );
  expect(text).toBe("$(warning) Towline: disconnected");
});
