export type { Check, Diagnosis } from "./check.js";
export { type DiagnoseOptions, diagnose } from "./diagnose.js";
