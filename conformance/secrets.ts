/**
 * The credentials that this process has used. They are kept for the whole process because a subject can quote one
 * anywhere and at any later time: in a status, in a report of its adapter, or on its stderr.
 */
const secrets = new Set<string>();

/** Keeps a token or a session's secret out of reports, in each form in which a subject is likely to quote it. */
export function conceal(secret: string | Uint8Array): void {
  const bytes = Buffer.from(secret);
  const forms =
    typeof secret === "string"
      ? [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())]
      : [bytes.toString("hex"), bytes.toString("base64url")];
  for (const form of [...forms, bytes.toString("base64").replace(/=+$/, "")]) {
    if (form !== "") {
      secrets.add(form);
    }
  }
}

/** Conceals the password in a proxy's URL. */
export function concealProxy(proxy: string): void {
  const { username, password } = new URL(proxy);
  if (password) {
    conceal(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`);
    conceal(decodeURIComponent(password));
    conceal(password);
  }
}

/** Call this before cutting a text short, or a part of a secret could stay. */
export function redact(text: string): string {
  const found = [...secrets].filter((secret) => text.includes(secret)).sort((a, b) => b.length - a.length);
  return found.reduce((rest, secret) => rest.replaceAll(secret, "[hidden]"), text);
}
