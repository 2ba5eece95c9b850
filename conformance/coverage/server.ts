const CLIENT_ONLY = [
  ...["VER-1", "SES-22", "SEC-2", "SEC-9"],
  ...["CAR-4", "CAR-5", "CAR-6", "CAR-10", "CAR-14", "CAR-15", "CAR-17"],
  ...["DUP-2", "SSE-3", "POL-1", "LIV-1", "LIV-3"],
  ...["DOC-1", "DOC-2", "DOC-5", "DOC-9", "ANC-2", "ANC-3", "ANC-4", "ANC-6", "CMP-1", "CMP-14"],
  ...["TSK-3", "TOL-1", "TOL-2", "TOL-4", "TOL-5", "TOL-6"],
  ...["DIF-1", "DIF-2", "DIF-6", "PIP-1", "PIP-7"],
];

const OTHER_ROLE = { kind: "other-role", reason: "Its MUST binds only the client" } as const;

/** Every rule with a MUST that no check of a server tests, and why. */
export const exemptions: Readonly<
  Record<string, { readonly kind: "other-role" | "unobservable" | "unchecked"; readonly reason: string }>
> = {
  ...Object.fromEntries(CLIENT_ONLY.map((id) => [id, OTHER_ROLE])),
  "SES-13": {
    kind: "unobservable",
    reason:
      "A server reaches the limit only after 2^31 tool calls or 2^32 frames, which no run has the time for",
  },
};
