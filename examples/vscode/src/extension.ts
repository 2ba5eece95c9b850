import { connect } from "towline/client";
import * as vscode from "vscode";
import { provideCompletions } from "./completions.js";
import { showState } from "./status.js";

const SIGN_IN = "towline.signIn";

function serverUrl(): string {
  return vscode.workspace.getConfiguration("towline").get("url", "");
}

export function activate({ secrets, subscriptions }: vscode.ExtensionContext): void {
  const item = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Right);
  item.command = SIGN_IN;
  item.show();
  let current = new AbortController();

  const restart = (): void => {
    current.abort();
    current = new AbortController();
    const { signal } = current;
    run(item, secrets, signal).catch((error: Error) => {
      if (!signal.aborted) showState(item, { status: "disconnected", failures: {}, error });
    });
  };

  const signIn = async (): Promise<void> => {
    const url = serverUrl();
    if (!url) return vscode.commands.executeCommand("workbench.action.openSettings", "towline.url");
    const prompt = `The token for ${url}. Leave it empty to try the stored one again.`;
    const token = await vscode.window.showInputBox({ prompt, password: true });
    // Stored by URL, so that one server's token never goes to another.
    if (token?.trim()) await secrets.store(url, token.trim());
    if (token !== undefined) restart();
  };

  subscriptions.push(
    item,
    vscode.commands.registerCommand(SIGN_IN, signIn),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("towline") && restart()),
    { dispose: () => current.abort() },
  );
  restart();
}

/** Connects, and offers completions until `signal` is aborted. */
async function run(
  item: vscode.StatusBarItem,
  secrets: vscode.SecretStorage,
  signal: AbortSignal,
): Promise<void> {
  const url = serverUrl();
  if (!url) throw new Error("Set towline.url");
  showState(item, { status: "connecting", failures: {} });
  const token = await secrets.get(url);
  if (!token) throw new Error("Click to enter the token");
  const client = await connect(url, {
    token,
    signal,
    onState: (state) => signal.aborted || showState(item, state),
  });
  const completions = provideCompletions(client);
  signal.addEventListener("abort", () => {
    completions.dispose();
    void client.close();
  });
}
