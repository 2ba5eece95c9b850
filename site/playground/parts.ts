/** Finds an element of playground.html by its `data-part`. */
export type Parts = <E extends Element = HTMLElement>(name: string) => E;

export function partsOf(root: HTMLElement): Parts {
  return <E extends Element>(name: string): E => {
    const element = root.querySelector<E>(`[data-part="${name}"]`);
    if (!element) throw new Error(`playground.html has no part "${name}"`);
    return element;
  };
}
