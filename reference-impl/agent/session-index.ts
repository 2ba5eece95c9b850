import type { Range } from "../exchanges/document/edits.js";
import type { AgentDocument } from "../exchanges/document/version.js";
import { type Passage, passagesOf, rank } from "./passages.js";

const MAX_DOCUMENTS = 16;
const MAX_PLACES = 3;
/** Places that are closer than this count as one. */
const NEAR_UNITS = 4096;
const MAX_RESULTS = 4;
/** Files that usually hold secrets. Having one open must not send it to the model. */
const SECRET_PATHS = [
  /(^|\/)\.(ssh|aws|gnupg|kube)\//,
  /(^|\/)(\.env|id_(rsa|dsa|ecdsa|ed25519))[^/]*$/,
  /(^|\/)\.(npmrc|netrc|pypirc|pgpass|git-credentials)$/,
  /(^|\/)(credentials|secrets?)(\.(json|ya?ml|toml|ini|xml))?$/,
  /\.(env|pem|key|ppk|tfvars)$/,
];

/** An editor may add a query to a file's URI, as VS Code does for a version in Git. */
function holdsSecrets(uri: string): boolean {
  const name = uri.toLowerCase().replaceAll("\\", "/");
  return [name, name.replace(/[?#].*/s, "")].some((path) => SECRET_PATHS.some((secret) => secret.test(path)));
}

interface Entry {
  /** Where the user last asked or accepted, newest first. */
  places: number[];
  /** When the user last worked in it, by the index's own count. */
  used: number;
  indexed?: { readonly document: AgentDocument; readonly passages: Passage[] } | undefined;
}

/** What one session's open documents say. It searches the documents that were used last, each within a bound. */
export class SessionIndex {
  readonly #entries = new Map<string, Entry>();
  #clock = 0;

  /** Notes that the document has a new version. It is indexed when it is next needed. */
  changed(document: AgentDocument): void {
    this.#use(document).indexed = undefined;
  }

  /** Indexes the document afresh, with the text around `offset`, wherever in it that is. */
  reindex(document: AgentDocument, offset: number): void {
    const entry = this.#use(document);
    const elsewhere = entry.places.filter((place) => Math.abs(place - offset) > NEAR_UNITS);
    entry.places = [offset, ...elsewhere].slice(0, MAX_PLACES);
    entry.indexed = { document, passages: passagesOf(document, entry.places) };
  }

  closed({ uri }: AgentDocument): void {
    this.#entries.delete(uri);
  }

  /** The passages of `open` that bear on `query`, leaving out those within `shown`, which the model gets anyway. */
  search(open: readonly AgentDocument[], query: string, shown: Range & { readonly uri: string }): Passage[] {
    const recent = open
      .filter(({ uri }) => uri === shown.uri || !holdsSecrets(uri))
      .map((document) => ({ document, entry: this.#entries.get(document.uri) ?? this.#use(document) }))
      .sort((a, b) => b.entry.used - a.entry.used);
    for (const { entry } of recent.splice(MAX_DOCUMENTS)) entry.indexed = undefined;
    const passages = recent.flatMap(({ document, entry }) => {
      if (entry.indexed?.document !== document)
        entry.indexed = { document, passages: passagesOf(document, entry.places) };
      return entry.indexed.passages;
    });
    const unseen = passages.filter(
      ({ uri, start, end }) => uri !== shown.uri || start < shown.start || end > shown.end,
    );
    return rank(unseen, query, MAX_RESULTS);
  }

  #use({ uri }: AgentDocument): Entry {
    const entry = this.#entries.get(uri) ?? { places: [], used: 0 };
    entry.used = ++this.#clock;
    this.#entries.set(uri, entry);
    return entry;
  }
}
