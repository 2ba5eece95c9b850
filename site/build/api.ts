// The API reference, by TypeDoc from the package's exports.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Application, OptionDefaults, type TypeDocOptions } from "typedoc";
import type { PluginOptions } from "typedoc-plugin-markdown";
import { ROOT, STAGE, stage } from "./repository.js";

const TSCONFIG = "api.tsconfig.json";

/** The source of each export that is a module of its own. The schemas have the message reference. */
function entryPoints(): string[] {
  const { exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")) as { exports: unknown };
  const modules = JSON.stringify(exports).matchAll(/"\.\/dist\/([^"*]+)\.js"/g);
  return [...new Set(Array.from(modules, ([, path]) => join(ROOT, `${path}.ts`)))];
}

/** Stages one page an export, under `api/`, and returns their paths. */
export async function stageApi(): Promise<string[]> {
  const files = entryPoints();
  stage(TSCONFIG, JSON.stringify({ extends: join(ROOT, "tsconfig.json"), include: [], files }));
  const options: TypeDocOptions & PluginOptions = {
    plugin: [import.meta.resolve("typedoc-plugin-markdown")],
    entryPoints: files,
    tsconfig: join(STAGE, TSCONFIG),
    out: join(STAGE, "api"),
    name: "API reference",
    readme: "none",
    router: "module",
    entryFileName: "index",
    groupOrder: ["Functions", "Classes", "Interfaces", "*"],
    logLevel: "Warn",
    // The build has just compiled the same files.
    skipErrorChecking: true,
    blockTags: [...OptionDefaults.blockTags, "@generated"],
    excludeTags: ["@generated"],
    excludeInternal: true,
    excludeExternals: true,
    disableSources: true,
    hidePageHeader: true,
    hideBreadcrumbs: true,
    sanitizeComments: true,
    // Its anchors differ from those of the headings where two names collide.
    useHTMLAnchors: true,
    parametersFormat: "table",
    interfacePropertiesFormat: "table",
    classPropertiesFormat: "table",
    typeDeclarationFormat: "table",
    tableColumnSettings: { hideModifiers: true, hideInherited: true, hideOverrides: true },
    pageTitleTemplates: { module: "towline/{name}" },
  };
  const app = await Application.bootstrapWithPlugins(options, []);
  const project = await app.convert();
  if (project) await app.generateOutputs(project);
  if (!project || app.logger.hasErrors()) throw new Error("TypeDoc failed, as it says above");
  return (project.children ?? []).map(({ name }) => `api/${name}.md`);
}
