import { type Command, Role } from "../../gen/towline/conformance/v1/adapter_pb.js";
import type { Complete, Connect } from "../../gen/towline/conformance/v1/client_pb.js";
import {
  type connect,
  type Edit,
  type EditorBuffer,
  type EditorDocument,
  type NetworkCarrier,
  type Suggestion,
  TextBuffer,
} from "../../reference-impl/client/index.js";
import { CARRIERS, carrierNames } from "../peer/wire.js";
import { ClientRequests } from "./client-requests.js";
import { type Answer, report, runAdapter } from "./stdio.js";

export interface ClientAdapterOptions {
  readonly name: string;
  readonly connect: typeof connect;
  readonly carriers: readonly NetworkCarrier[];
  readonly exchanges: readonly string[];
}

/** All that the reference client can declare. */
export const EVERY_EXCHANGE = [
  "document",
  "completion",
  "suggestion",
  "surrogates",
  "task",
  "tool",
  "diffs",
  "pipe",
];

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
  #session: ClientRequests | undefined;

  constructor(options: ClientAdapterOptions) {
    this.#options = options;
  }

  get #requests(): ClientRequests {
    if (!this.#session) {
      throw new Error("there is no session");
    }
    return this.#session;
  }

  async perform(verb: Command["verb"]): Promise<Answer> {
    switch (verb.case) {
      case "sync":
        return;
      case "connect":
        return this.#connect(verb.value);
      case "disconnect":
        await this.#session?.client.close();
        this.#session = undefined;
        this.#openings.clear();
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
        return this.#requests.cancel(verb.value.request);
      case "accept": {
        const { buffer, results } = this.#opening(verb.value.document);
        results.get(verb.value.request)?.accept();
        return { text: buffer.getText() };
      }
      default:
        return this.#exchange(verb);
    }
  }

  #exchange(verb: Command["verb"]): undefined {
    switch (verb.case) {
      case "task":
        return this.#requests.task(verb.value);
      case "decide":
        return this.#requests.tools.decide(verb.value);
      case "endCall":
        return this.#requests.tools.end(verb.value);
      case "record":
        return this.#requests.record(verb.value);
      case "pipe":
        return this.#requests.pipe(verb.value);
      case "write":
        return this.#requests.write(verb.value);
      default:
        throw new Error(`a client has no verb ${verb.case}`);
    }
  }

  async #connect({ url, token, ca, proxy, carrier }: Connect): Promise<undefined> {
    const pinned = carrierNames([carrier]);
    const carriers = pinned.length > 0 ? pinned : this.#options.carriers;
    const client = await this.#options.connect(url, {
      token,
      ca: ca || undefined,
      proxy: proxy || false,
      carriers,
    });
    this.#session = new ClientRequests(client);
  }

  #open(number: number, buffer: LossyBuffer): undefined {
    const results = new Map<number, Suggestion>();
    const document = this.#requests.client.open(buffer, {
      onSuggestion(suggestion) {
        results.set(0, suggestion);
        report({ case: "suggested", value: { document: number, edits: [...suggestion.edits] } });
      },
    });
    this.#openings.set(number, { buffer, document, results });
  }

  #complete({ request, document: number, offset }: Complete): undefined {
    const { document, results } = this.#opening(number);
    const onChunk = (text: string) => report({ case: "shown", value: { request, text } });
    this.#requests.start(request, async (signal) => {
      const result = await document.complete(offset, { signal, onChunk });
      if (result) {
        results.set(request, result);
      }
      return result?.text;
    });
  }

  #opening(number: number): Opening {
    const opening = this.#openings.get(number);
    if (!opening) {
      throw new Error(`document ${number} was never opened`);
    }
    return opening;
  }
}
