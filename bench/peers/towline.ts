import { type Client, type ConnectOptions, connect, type NetworkCarrier, TextBuffer } from "towline/client";
import { type Agent, createServer, sharedToken } from "towline/server";
import { type Peer, type Producer, REQUESTS, type Session, type SessionOptions, type Tls } from "./peer.js";

export const TOKEN = "benchmark";
const UPLOAD = "file:///upload.ts";
const ECHO = "bench.echo";

export async function serveAgent(agent: Agent & { origins?: string[] }, tls?: Tls): Promise<string> {
  return (await createServer({ ...agent, authenticate: sharedToken(TOKEN) }).listen({ tls })).url;
}

export function connectClient(url: string, options: ConnectOptions = {}): Promise<Client> {
  return connect(url, { token: TOKEN, ...options });
}

export function agentOf({ respond, uploaded }: Producer): Agent {
  return {
    complete: (request) => respond(request.offset, request),
    task: (request) => request.say(respond(Number(request.prompt), request)),
    onChange: uploaded && (({ document }) => (document.uri === UPLOAD ? uploaded(document.text) : undefined)),
    channels: {
      async [ECHO](channel) {
        for await (const message of channel) {
          const reply = respond(Number(Buffer.from(message).toString()), channel);
          if (typeof reply !== "string") throw new Error("the echo channel does not stream");
          await channel.send(Buffer.from(reply));
        }
      },
    },
  };
}

/** A newer request cancels a document's running one, so requests that overlap each get a document. */
export function completions(client: Client): Session["request"] {
  let opened = 0;
  const open = () => {
    const buffer = new TextBuffer(`file:///${opened++}.ts`, "x".repeat(REQUESTS));
    return { buffer, document: client.open(buffer) };
  };
  const idle = [open()];
  return async (request, onChunk, { signal, keystroke } = {}) => {
    const used = idle.pop() ?? open();
    try {
      if (keystroke) used.buffer.replace(request, request, keystroke);
      const suggestion = await used.document.complete(request, { onChunk, signal });
      if (!suggestion) throw new Error("the completion was stale");
    } finally {
      idle.push(used);
    }
  };
}

export function tasks(client: Client): Session["request"] {
  return async (request, onToken, { signal } = {}) => {
    for await (const event of client.task(String(request), { signal })) {
      if (event.type === "text") onToken(event.text);
    }
  };
}

async function echoes(client: Client): Promise<Session["request"]> {
  const channel = await client.openChannel(ECHO);
  const replies = channel[Symbol.asyncIterator]();
  return async (request, onToken) => {
    await channel.send(Buffer.from(String(request)));
    onToken(Buffer.from((await replies.next()).value).toString());
  };
}

type Requester = (client: Client) => Session["request"] | Promise<Session["request"]>;

function towline(requester: Requester, carrier?: NetworkCarrier): Peer {
  return {
    serve: (producer, tls) => serveAgent(agentOf(producer), tls),
    async connect(url, { ca, onLost }: SessionOptions = {}) {
      const client = await connectClient(url, {
        ca,
        carriers: carrier && [carrier],
        onState: onLost && (({ status }) => status === "reconnecting" && onLost()),
      });
      return {
        request: await requester(client),
        upload: (text) => void client.open(new TextBuffer(UPLOAD, text)),
        close: () => client.close(),
      };
    },
  };
}

export const byCompletion = (carrier?: NetworkCarrier): Peer => towline(completions, carrier);
export const byTask = towline(tasks, "duplex");
export const byChannel = towline(echoes, "duplex");
