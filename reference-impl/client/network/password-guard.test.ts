import { expect, onTestFinished, test, vi } from "vitest";
import { TowlineError } from "../../session/errors.js";
import { PasswordGuard } from "./password-guard.js";

test("a refused password is tried three times in five minutes, and freely once it is accepted", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const guard = new PasswordGuard();
  const refusal = new TowlineError("proxy_credentials", "refused");
  const tries = [];
  guard.failed(refusal);
  for (let second = 0; second < 300; second++, vi.advanceTimersByTime(1000)) {
    try {
      guard.admit();
      tries.push(second);
      guard.failed(refusal);
    } catch (error) {
      expect(error).toBe(refusal);
    }
  }
  expect(tries).toEqual([1, 9, 73]);
  guard.accepted();
  guard.failed(new TowlineError("unreachable", "no fault of the password"));
  expect(() => guard.admit()).not.toThrow();
});
