import type { Agent } from "../server/agent.js";

const WORD = /[\p{L}\p{N}_]+/gu;
/** How far around the cursor it looks, so that a large document costs no more than a small one. */
const REACH = 20_000;

/**
 * A scripted agent for demos and tests. It has no model: it completes a word from the other words near it, and
 * answers every task by listing the workspace. It imports nothing of Node, so it also runs in a Web Worker.
 */
export const scriptedAgent: Agent = {
  complete({ document, offset }) {
    const before = document.slice(Math.max(0, offset - REACH), offset);
    const words = before.match(WORD) ?? [];
    const prefix = words.pop() ?? "";
    if (prefix === "" || !before.endsWith(prefix)) return "";
    const nearby = [...words.reverse(), ...(document.slice(offset, offset + REACH).match(WORD) ?? [])];
    const word = nearby.find((candidate) => candidate.length > prefix.length && candidate.startsWith(prefix));
    return word?.slice(prefix.length).match(/.{1,2}/gu) ?? "";
  },

  async task({ prompt, tools, plan, say }) {
    const canList = tools.offered.some(({ name }) => name === "list_files");
    await plan(["Repeat the prompt", ...(canList ? ["List the workspace"] : [])]);
    await say(`This is a scripted agent with no model, so it changes nothing. You asked: ${prompt}\n`);
    if (!canList) return;
    const { outcome, text } = await tools.call("list_files", {});
    await say(
      outcome === "success" ? `The workspace holds:\n${text}` : `It could not list the workspace: ${text}`,
    );
  },
};
