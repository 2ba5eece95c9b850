import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["**/*.test.ts"],
    exclude: ["**/node_modules", "**/dist", "**/.cache"],
    // Tests mostly wait for other processes, and the default of one core fewer would run them one by one on two.
    maxWorkers: "100%",
    // These only end a hung test. No test measures time.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
