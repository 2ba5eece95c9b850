import { expect, onTestFinished, test, vi } from "vitest";
import { TowlineError } from "../../session/errors.js";
import { PasswordGuard } from "./password-guard.js";

const refusal = () => new TowlineError("proxy_credentials", "refused");

test("a refused password is tried three times in five minutes, and freely once it is accepted", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const guard = new PasswordGuard();
  const tries = [];
  guard.failed(refusal());
  for (let second = 0; second < 300; second++, vi.advanceTimersByTime(1000)) {
    try {
      guard.admit();
      tries.push(second);
      guard.failed(refusal());
    } catch (error) {
      expect(error.code).toBe("proxy_credentials");
    }
  }
  expect(tries).toEqual([1, 9, 73]);
  guard.accepted();
  guard.failed(new TowlineError("unreachable", "no fault of the password"));
  expect(() => guard.admit()).not.toThrow();
});

test("after one stray refusal, failures of other kinds cause no wait", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const guard = new PasswordGuard();
  guard.failed(refusal());
  vi.advanceTimersByTime(1000);
  for (let tries = 0; tries < 3; tries++) {
    expect(() => guard.admit()).not.toThrow();
    guard.failed(new TowlineError("unreachable", "the server is down"));
  }
});
