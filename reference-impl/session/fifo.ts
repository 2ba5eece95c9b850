/** A queue whose `shift` takes constant time at any length, which an array's does not. */
export class Fifo<T> {
  #items: (T | undefined)[] = [];
  #head = 0;
  #tail = 0;

  get length(): number {
    return this.#tail - this.#head;
  }

  /** The item that is `index` places from the front. */
  at(index: number): T | undefined {
    return this.#items[this.#head + index];
  }

  push(item: T): void {
    // An empty array would grow by 17 slots at once, and most of a session's queues never hold more than one item.
    if (this.#items.length === 0) this.#items = [item];
    this.#items[this.#tail++] = item;
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const item = this.#items[this.#head];
    this.#items[this.#head++] = undefined;
    if (this.length === 0) {
      // A short array is kept, since most queues go from empty to one item and back, over and over.
      if (this.#items.length > 16) this.#items = [];
      this.#head = 0;
      this.#tail = 0;
    } else if (this.#head >= 1024 && this.#head > this.length) {
      this.#items = this.#items.slice(this.#head);
      this.#tail -= this.#head;
      this.#head = 0;
    }
    return item;
  }

  clear(): void {
    if (this.length === 0) return;
    this.#items = [];
    this.#head = 0;
    this.#tail = 0;
  }
}
