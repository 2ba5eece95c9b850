import { expect, test } from "vitest";
import { byteBudgets } from "./schedules.js";
import { Site } from "./site.js";

test.each([2, 3, 4, 6])(
  "each of a client's %i connections a try is now and then a long-lived one",
  (perTry) => {
    const next = byteBudgets(new Site({ upstream: new URL("http://127.0.0.1:1"), seed: 4 }), 1, 1);
    const longest = Array(perTry).fill(0);
    for (let i = 0; i < 32 * perTry; i++) longest[i % perTry] = Math.max(longest[i % perTry], next());
    expect(Math.min(...longest)).toBeGreaterThanOrEqual(4);
  },
);
