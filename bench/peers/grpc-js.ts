import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { loopbackUrl, type Message, overLine, type Send } from "./line.js";

const PROTO = fileURLToPath(new URL("bench/peers/line.proto", import.meta.resolve("towline/package.json")));
const SERVICE = loadSync(PROTO, { defaults: true })["bench.LineService"] as grpc.ServiceDefinition;
const LineClient = grpc.makeGenericClientConstructor(SERVICE, "LineService");

type Served = grpc.ServerDuplexStream<Message, Message>;
type Called = grpc.ClientDuplexStream<Message, Message>;

function sender(call: Served | Called): Send {
  // The stream ends only by being cancelled, which is an error to gRPC.
  call.on("error", () => {});
  return (message) => (call.write(message) ? undefined : once(call, "drain").catch(() => {}));
}

export const grpcJs = overLine({
  async listen(accept, tls) {
    const server = new grpc.Server({
      "grpc.max_receive_message_length": 16 << 20,
    });
    server.addService(SERVICE, { Talk: (call: Served) => call.on("data", accept(sender(call))) });
    const credentials = tls
      ? grpc.ServerCredentials.createSsl(null, [
          { cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) },
        ])
      : grpc.ServerCredentials.createInsecure();
    return loopbackUrl(await promisify(server.bindAsync).call(server, "127.0.0.1:0", credentials), tls);
  },
  async dial(url, receive) {
    const { host, protocol } = new URL(url);
    const secure = protocol === "https:";
    const client = new LineClient(
      host,
      secure ? grpc.credentials.createSsl() : grpc.credentials.createInsecure(),
      {
        // Each session is another editor, so it may not share a connection.
        "grpc.use_local_subchannel_pool": 1,
        ...(secure && { "grpc.ssl_target_name_override": "localhost" }),
      },
    );
    const call = client.Talk?.() as Called;
    // Any other end fails the process, since its requests would wait for ever.
    call.on("error", (error: grpc.ServiceError) => {
      if (error.code !== grpc.status.CANCELLED) throw error;
    });
    const close = (): void => {
      call.cancel();
      client.close();
    };
    return { send: sender(call.on("data", receive)), close };
  },
});
