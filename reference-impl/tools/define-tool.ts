import * as z from "zod";
import type { Diff } from "../exchanges/diffs/diff.js";
import type { JsonObject, Tool, ToolContext } from "../exchanges/tool/tool.js";

export interface WorkspaceTool extends Tool {
  /** For an approval prompt: the change that a call would make to the files as they are now. It changes nothing. */
  preview?(input: JsonObject): Promise<Diff>;
}

interface Definition<Shape extends z.ZodRawShape> {
  readonly name: string;
  readonly description: string;
  readonly needsApproval: boolean;
  readonly input: Shape;
  run(input: z.infer<z.ZodObject<Shape>>, context: ToolContext): Promise<string>;
  preview?(input: z.infer<z.ZodObject<Shape>>): Promise<Diff>;
}

/** A string that a file, a path or a command can hold as it is. */
export function textArgument(description: string): z.ZodString {
  return z
    .string()
    .refine((text) => text.isWellFormed() && !text.includes("\0"), "holds a NUL or half a surrogate pair")
    .describe(description);
}

export const pathArgument = textArgument("Path relative to the workspace root");

/** Makes a tool whose JSON Schema and whose check of its arguments come from one description. */
export function defineTool<Shape extends z.ZodRawShape>(definition: Definition<Shape>): WorkspaceTool {
  const { name, description, needsApproval, run, preview } = definition;
  // An argument that was ignored, such as `append` or `cwd`, would make the call do what the agent did not mean.
  const schema = z.strictObject(definition.input);
  const { $schema: _, ...inputSchema } = z.toJSONSchema(schema);
  const parse = (input: JsonObject): z.infer<z.ZodObject<Shape>> => {
    // Models often write null for an argument that they leave out.
    const parsed = schema.safeParse(
      Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null)),
    );
    if (parsed.success) return parsed.data;
    const faults = parsed.error.issues.map(({ path, message }) => [...path, message].join(": "));
    throw new Error(`wrong arguments for ${name}: ${faults.join("; ")}`);
  };
  return {
    name,
    description,
    inputSchema,
    needsApproval,
    run: async (input, context) => run(parse(input), context),
    ...(preview && { preview: async (input) => preview(parse(input)) }),
  };
}
