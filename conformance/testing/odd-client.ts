// The reference client, wrapped from outside to be broken in one way, or unusual but legal.
// Usage: node odd-client.js NAME
import {
  type Client,
  connect,
  type EditorBuffer,
  type EditorDocument,
} from "../../reference-impl/client/index.js";
import { type ClientAdapterOptions, runClientAdapter } from "../subjects/client-adapter.js";
import { takeAsTheyCome, tamperWithPolls } from "./tamper.js";

type Complete = EditorDocument["complete"];
type Oddity = Partial<ClientAdapterOptions>;

function wrapComplete(client: Client, wrap: (complete: Complete, buffer: EditorBuffer) => Complete): Client {
  const open = client.open.bind(client);
  client.open = (buffer, options) => {
    const document = open(buffer, options);
    return { complete: wrap(document.complete.bind(document), buffer), close: () => document.close() };
  };
  return client;
}

function completing(wrap: Parameters<typeof wrapComplete>[1]): Oddity {
  return { connect: async (url, options) => wrapComplete(await connect(url, options), wrap) };
}

const ODDITIES: Record<string, Oddity> = {
  "poll-only": {
    carriers: ["poll"],
    exchanges: ["document", "completion"],
    ...completing((complete) => (at, options) => complete(at, { signal: options?.signal })),
  },

  "ignores-order": {
    carriers: ["poll"],
    connect: (url, options) => connect(url, { ...options, fetch: tamperWithPolls(takeAsTheyCome) }),
  },

  // It sees only the edits that it is told of, as a client that compares version numbers does.
  "trusts-versions": {
    async connect(url, options) {
      const client = await connect(url, options);
      const open = client.open.bind(client);
      client.open = (buffer, documentOptions) => {
        let text = buffer.getText();
        buffer.onChange(() => {
          text = buffer.getText();
        });
        const { uri } = buffer;
        const [applyEdits, onChange] = [buffer.applyEdits.bind(buffer), buffer.onChange.bind(buffer)];
        return open({ uri, applyEdits, onChange, getText: () => text }, documentOptions);
      };
      return client;
    },
  },

  // It compares the text alone, so it misses that the document was closed and opened again.
  "ignores-openings": completing((complete, buffer) => async (at, options) => {
    const text = buffer.getText();
    const result = await complete(at, options);
    const accept = () => {
      if (result && !result.accept() && buffer.getText() === text) {
        buffer.applyEdits(result.edits);
      }
      return true;
    };
    return result && Object.create(result, { accept: { value: accept }, text: { value: result.text } });
  }),

  "drops-fresh-results": completing((complete) => async (at, options) => {
    const result = await complete(at, options);
    return result?.text.includes("😀") ? undefined : result;
  }),

  "delivers-after-cancel": completing(
    (complete) =>
      (at, { signal, onChunk } = {}) =>
        new Promise((resolve, reject) => {
          signal?.addEventListener("abort", () => reject(signal.reason));
          complete(at, { onChunk }).then(resolve, reject);
        }),
  ),

  // Once it has left `sse` for `poll`, results lose their last character.
  "spoilt-by-switch": {
    carriers: ["sse", "poll"],
    async connect(url, options) {
      let streamed = false;
      let refused = false;
      const watching: typeof fetch = async (input, init) => {
        const reply = await fetch(input, init);
        streamed ||= reply.url.endsWith("/Events") && reply.ok;
        refused ||= reply.url.endsWith("/Events") && !reply.ok && streamed;
        return reply;
      };
      const client = await connect(url, { ...options, fetch: watching });
      return wrapComplete(client, (complete) => async (at, completeOptions) => {
        const result = await complete(at, completeOptions);
        return result && refused ? { ...result, text: [...result.text].slice(0, -1).join("") } : result;
      });
    },
  },

  // Either outcome is legal by itself. Only a comparison of carriers shows the defect.
  "hides-errors-on-poll": {
    async connect(url, options) {
      const client = await connect(url, options);
      return options?.carriers?.[0] === "poll"
        ? wrapComplete(client, (complete) => (at, more) => complete(at, more).catch(() => undefined))
        : client;
    },
  },
};

const name = process.argv[2] ?? "";
if (!(name in ODDITIES)) {
  throw new Error(`there is no client "${name}"`);
}
await runClientAdapter({
  name,
  connect,
  carriers: ["duplex", "sse", "poll"],
  exchanges: ["document", "completion", "suggestion"],
  ...ODDITIES[name],
});
