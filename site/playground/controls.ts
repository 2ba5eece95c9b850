import type { Faults } from "./faulty-port.js";
import type { Parts } from "./parts.js";

/** The faults that the controls are set to. The object follows them. */
export function bindFaults(part: Parts): Readonly<Faults> {
  const faults: Faults = { delayMs: 0, loss: 0, reordering: 0, outage: false };
  const sliders = [
    { name: "delayMs", unit: " ms", scale: 1 },
    { name: "loss", unit: "%", scale: 0.01 },
    { name: "reordering", unit: "%", scale: 0.01 },
  ] as const;
  for (const { name, unit, scale } of sliders) {
    const input = part<HTMLInputElement>(name);
    const read = (): void => {
      faults[name] = input.valueAsNumber * scale;
      input.ariaValueText = input.value + unit;
      part(`${name}-value`).textContent = input.value + unit;
    };
    input.addEventListener("input", read);
    read();
  }
  const outage = part("outage");
  outage.addEventListener("click", () => {
    faults.outage = !faults.outage;
    outage.textContent = faults.outage ? "Restore the line" : "Cut the line";
    outage.classList.toggle("on", faults.outage);
  });
  return faults;
}
