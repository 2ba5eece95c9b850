import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["**/*.test.ts"],
    exclude: ["**/node_modules", "**/dist", "**/.cache"],
    // These only end a hung test. No test measures time.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
