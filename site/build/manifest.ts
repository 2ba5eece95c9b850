import type { DefaultTheme } from "vitepress";
import type { ListedCheck } from "../../dist/conformance/reports/list.js";

/** What the build hands to VitePress's configuration, which is bundled apart and so shares no memory with it. */
export interface Manifest {
  readonly sidebar: DefaultTheme.SidebarMulti;
  /** Where a link to each path of the repository leads. */
  readonly routes: Readonly<Record<string, string>>;
  /** The path in the repository of each staged page that has one. */
  readonly origins: Readonly<Record<string, string>>;
  readonly rules: Readonly<Record<string, Rule>>;
}

export interface Rule {
  /** The page that states it. */
  readonly chapter: string;
  readonly checks: readonly ListedCheck[];
}

export const MANIFEST = "manifest.json";
export const CHECKS_PAGE = "checks/index.md";

export function checkAnchor({ role, id }: ListedCheck): string {
  return `${role}-${id}`;
}
