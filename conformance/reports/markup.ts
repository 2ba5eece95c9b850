import { asText } from "./text.js";

/** HTML or XML whose values have all been escaped. */
export class Markup {
  constructor(readonly source: string) {}
}

type Value = Markup | string | number | false | undefined | readonly Value[];

/** A template tag. Every string that is put in stays text, in an element or in a quoted attribute. */
export function markup(parts: TemplateStringsArray, ...values: Value[]): Markup {
  return new Markup(parts.map((part, index) => part + render(values[index])).join(""));
}

function render(value: Value): string {
  if (value instanceof Markup) {
    return value.source;
  }
  if (typeof value === "object") {
    return value.map(render).join("");
  }
  const text = value === false || value === undefined ? "" : asText(String(value));
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
