/** Runs `callback` once the work of this turn of the event loop is done. */
export function afterTurn(callback: () => void): void {
  setImmediate(callback);
}
