// The suggestion, shown in the editor and not yet part of its text.
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";

class Ghost extends WidgetType {
  readonly #text: string;

  constructor(text: string) {
    super();
    this.#text = text;
  }

  override get lineBreaks(): number {
    return this.#text.split("\n").length - 1;
  }

  toDOM(): HTMLElement {
    return Object.assign(document.createElement("span"), { className: "ghost", textContent: this.#text });
  }
}

const setGhost = StateEffect.define<DecorationSet>();

/** Any change of the text takes the ghost away. */
export const ghostField = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (ghost, { effects, docChanged }) =>
    effects.findLast((effect) => effect.is(setGhost))?.value ?? (docChanged ? Decoration.none : ghost),
  provide: (field) => EditorView.decorations.from(field),
});

export function showGhost(view: EditorView, at: number, text: string): void {
  const widget = Decoration.widget({ widget: new Ghost(text), side: 1 });
  view.dispatch({ effects: setGhost.of(Decoration.set(widget.range(at))) });
  // Scrolls the editor alone. CodeMirror's own way would pull the page away from the controls.
  view.requestMeasure({
    read: ({ scrollDOM, documentPadding }) =>
      view.lineBlockAt(Math.min(at, view.state.doc.length)).bottom +
      2 * documentPadding.top -
      scrollDOM.clientHeight,
    write: (top, { scrollDOM }) => scrollDOM.scrollTo({ top: Math.max(top, scrollDOM.scrollTop) }),
  });
}

export function hasGhost(view: EditorView): boolean {
  return view.state.field(ghostField).size > 0;
}

export function clearGhost(view: EditorView): void {
  if (hasGhost(view)) view.dispatch({ effects: setGhost.of(Decoration.none) });
}
