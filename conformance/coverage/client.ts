const SERVER_ONLY = [
  ...["SES-1", "SES-2", "SES-3", "SES-17", "SES-18", "VER-2"],
  ...[
    "CAR-1",
    "CAR-2",
    "CAR-3",
    "CAR-8",
    "CAR-9",
    "CAR-12",
    "DUP-1",
    "APP-1",
    "APP-2",
    "SSE-1",
    "POL-2",
    "POL-4",
  ],
  ...["DIF-3", "DIF-4", "DIF-5", "DIF-7", "DIF-9", "DIF-10", "PIP-2", "PIP-4", "PIP-5", "PIP-6"],
  ...["SEC-1", "SEC-3", "SEC-4", "SEC-6"],
  ...["DOC-3", "DOC-4", "DOC-6", "DOC-7", "DOC-11", "ANC-1"],
  ...["CMP-2", "CMP-3", "CMP-4", "CMP-5", "CMP-6", "CMP-7", "CMP-9", "CMP-11", "CMP-12", "CMP-13"],
  ...["TSK-1", "TSK-2", "TSK-4", "TOL-8"],
];

const OTHER_ROLE = { kind: "other-role", reason: "Its MUST binds only the server" } as const;

/** Every rule with a MUST that no check of a client tests, and why. */
export const exemptions: Readonly<
  Record<string, { readonly kind: "other-role" | "unobservable" | "unchecked"; readonly reason: string }>
> = {
  ...Object.fromEntries(SERVER_ONLY.map((id) => [id, OTHER_ROLE])),
  "SES-13": {
    kind: "unobservable",
    reason:
      "A client reaches the limit only after 2^31 channels or 2^32 frames or versions, and no peer can hasten that",
  },
};
