import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { gather } from "../../session/batch.js";
import { decode } from "../../session/codec.js";
import { TowlineError } from "../../session/errors.js";
import { codecFor } from "../../session/json-codec.js";
import { envelopeReader } from "../duplex/envelope.js";
import { mediaType } from "./refusal.js";
import type { NodeRequest } from "./reply.js";

const UNARY_TYPE = /^application\/(proto|json|grpc(\+proto|\+json)?)$/;

function readBody(request: NodeRequest, maxBytes: number): Promise<Uint8Array> {
  return new Promise((resolve, reject) => {
    const parts: Uint8Array[] = [];
    let length = 0;
    const refuse = (): void =>
      reject(new TowlineError("resource_exhausted", `the request is over ${maxBytes} bytes`));
    if (Number(request.headers["content-length"]) > maxBytes) return refuse();
    if (request.readableEnded)
      return reject(new TowlineError("internal", "other middleware has read the body"));
    request.on("data", (part: Uint8Array) => {
      length += part.length;
      if (length > maxBytes) refuse();
      else gather(parts, part);
    });
    request.on("end", () => resolve(Buffer.concat(parts.splice(0))));
    request.on("close", () => {
      if (!request.readableEnded) reject(new TowlineError("invalid_argument", "the request was cut short"));
    });
  });
}

/** The one message of a request in the Connect protocol or gRPC, binary or JSON (CAR-2, CAR-3, LIM-5). */
export async function readRequest<D extends DescMessage>(
  request: NodeRequest,
  schema: D,
  maxBytes: number,
): Promise<MessageShape<D>> {
  const type = mediaType(request.headers["content-type"]);
  if (!UNARY_TYPE.test(type)) {
    throw new TowlineError(
      "invalid_argument",
      "the content type has to be application/proto or application/json",
    );
  }
  if ((request.headers["content-encoding"] ?? "identity") !== "identity") {
    throw new TowlineError("unimplemented", "compressed requests are not supported");
  }
  const body = await readBody(request, maxBytes);
  const messages: Uint8Array[] = [];
  if (type.startsWith("application/grpc"))
    envelopeReader(maxBytes, (message) => messages.push(message))(body);
  else messages.push(body);
  if (messages.length !== 1)
    throw new TowlineError("invalid_argument", "a unary call holds exactly one message");
  return decode(schema, messages[0] as Uint8Array, codecFor(type.endsWith("json")));
}
