/** Lets any number of async loops sleep until something changes. Each looks again when it wakes. */
export class Waiter {
  #promise: Promise<void> | undefined;
  #resolve: (() => void) | undefined;

  wait(): Promise<void> {
    this.#promise ??= new Promise((resolve) => {
      this.#resolve = resolve;
    });
    return this.#promise;
  }

  wake(): void {
    this.#promise = undefined;
    this.#resolve?.();
    this.#resolve = undefined;
  }
}
