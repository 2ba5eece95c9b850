import { Severity } from "../../../gen/towline/v1/document_pb.js";
import type { Range } from "./edits.js";

export const SEVERITIES = {
  error: Severity.ERROR,
  warning: Severity.WARNING,
  information: Severity.INFORMATION,
} as const;

/** A finding about a stretch of a document. */
export interface Diagnostic extends Range {
  readonly severity: keyof typeof SEVERITIES;
  readonly message: string;
}

export function severityName(severity: Severity): Diagnostic["severity"] {
  if (severity === Severity.ERROR) return "error";
  return severity === Severity.WARNING ? "warning" : "information";
}
