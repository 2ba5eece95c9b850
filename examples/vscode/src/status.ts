import type { ClientState } from "towline/client";
import type * as vscode from "vscode";

const ICONS: Record<ClientState["status"], string> = {
  connecting: "sync~spin",
  connected: "check",
  reconnecting: "sync~spin",
  disconnected: "warning",
  closed: "circle-slash",
};

/** Shows the carrier in use and, on hover, why no better one is. */
export function showState(
  item: vscode.StatusBarItem,
  { status, carrier, failures, error }: Omit<ClientState, "error"> & { readonly error?: Error | undefined },
): void {
  const reasons = Object.entries(failures).map(([name, { message }]) => `${name}: ${message}`);
  item.text = `$(${ICONS[status]}) Towline: ${carrier ?? status}`;
  item.tooltip = [error?.message ?? status, ...reasons].join("\n");
}
