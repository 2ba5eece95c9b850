import { type Command, Role } from "../../gen/towline/conformance/v1/adapter_pb.js";
import { type Complete, type Connect, Outcome } from "../../gen/towline/conformance/v1/client_pb.js";
import {
  type Client,
  type connect,
  type Edit,
  type EditorBuffer,
  type EditorDocument,
  type NetworkCarrier,
  type Suggestion,
  TextBuffer,
} from "../../reference-impl/client/index.js";
import { CARRIERS, carrierNames } from "../peer/wire.js";
import { type Answer, report, runAdapter } from "./stdio.js";

export interface ClientAdapterOptions {
  readonly name: string;
  readonly connect: typeof connect;
  readonly carriers: readonly NetworkCarrier[];
  readonly exchanges: readonly string[];
}

/** A buffer that can change without telling its listeners. */
class LossyBuffer extends TextBuffer implements EditorBuffer {
  silent = false;

  override onChange(listener: (edits: readonly Edit[]) => void): () => void {
    return super.onChange((edits) => this.silent || listener(edits));
  }
}

interface Opening {
  readonly buffer: LossyBuffer;
  readonly document: EditorDocument;
  /** By request. The latest suggestion is at 0. */
  readonly results: Map<number, Suggestion>;
}

/** Runs the adapter of a client that has the reference's API. */
export function runClientAdapter(options: ClientAdapterOptions): Promise<void> {
  const { name, carriers, exchanges } = options;
  const adapter = new ClientAdapter(options);
  const hello = {
    name,
    role: Role.CLIENT,
    carriers: carriers.map((one) => CARRIERS[one]),
    exchanges: [...exchanges],
  };
  return runAdapter(hello, (verb) => adapter.perform(verb));
}

class ClientAdapter {
  readonly #options: ClientAdapterOptions;
  readonly #openings = new Map<number, Opening>();
  readonly #requests = new Map<number, AbortController>();
  #client: Client | undefined;

  constructor(options: ClientAdapterOptions) {
    this.#options = options;
  }

  async perform(verb: Command["verb"]): Promise<Answer> {
    switch (verb.case) {
      case "sync":
        return;
      case "connect":
        return this.#connect(verb.value);
      case "disconnect":
        await this.#client?.close();
        this.#client = undefined;
        this.#openings.clear();
        this.#requests.clear();
        return;
      case "open":
        return this.#open(verb.value.document, new LossyBuffer(verb.value.uri, verb.value.text));
      case "edit": {
        const { buffer } = this.#opening(verb.value.document);
        const { start = 0, end = 0, text = "" } = verb.value.edit ?? {};
        buffer.silent = verb.value.silent;
        buffer.replace(start, end, text);
        buffer.silent = false;
        return;
      }
      case "close":
        this.#opening(verb.value.document).document.close();
        return;
      case "complete":
        return this.#complete(verb.value);
      case "cancel":
        this.#requests.get(verb.value.request)?.abort();
        return;
      case "accept": {
        const { buffer, results } = this.#opening(verb.value.document);
        results.get(verb.value.request)?.accept();
        return { text: buffer.getText() };
      }
      default:
        throw new Error(`a client has no verb ${verb.case}`);
    }
  }

  async #connect({ url, token, ca, proxy, carrier }: Connect): Promise<undefined> {
    const pinned = carrierNames([carrier]);
    const carriers = pinned.length > 0 ? pinned : this.#options.carriers;
    this.#client = await this.#options.connect(url, {
      token,
      ca: ca || undefined,
      proxy: proxy || false,
      carriers,
    });
  }

  #open(number: number, buffer: LossyBuffer): undefined {
    const results = new Map<number, Suggestion>();
    const document = this.#client?.open(buffer, {
      onSuggestion(suggestion) {
        results.set(0, suggestion);
        report({ case: "suggested", value: { document: number, edits: [...suggestion.edits] } });
      },
    });
    if (!document) {
      throw new Error("there is no session");
    }
    this.#openings.set(number, { buffer, document, results });
  }

  #complete({ request, document: number, offset }: Complete): undefined {
    const { document, results } = this.#opening(number);
    const controller = new AbortController();
    const { signal } = controller;
    const settle = (outcome: Outcome, text = "") =>
      report({ case: "settled", value: { request, outcome, text } });
    this.#requests.set(request, controller);
    document
      .complete(offset, { signal, onChunk: (text) => report({ case: "shown", value: { request, text } }) })
      .then(
        (result) => {
          if (result) {
            results.set(request, result);
          }
          settle(result ? Outcome.RESULT : Outcome.NOTHING, result?.text);
        },
        (error: unknown) =>
          error === signal.reason ? settle(Outcome.NOTHING) : settle(Outcome.ERROR, String(error)),
      );
  }

  #opening(number: number): Opening {
    const opening = this.#openings.get(number);
    if (!opening) {
      throw new Error(`document ${number} was never opened`);
    }
    return opening;
  }
}
