import type { Site } from "./site.js";

/**
 * Gives each connection or stream in turn the number of bytes that it may carry: a seeded number from `min`
 * to `max`, times 4 for every second one, 16 for every fourth, and so on. So most die young, and yet a
 * message of any size gets through if it is sent often enough.
 */
export function byteBudgets(site: Site, min: number, max: number): () => number {
  let turn = 0;
  return () => {
    turn++;
    const lowestBit = turn & -turn;
    return site.draw(min, max) * lowestBit ** 2;
  };
}
