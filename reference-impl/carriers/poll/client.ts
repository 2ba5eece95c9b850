import { create } from "@bufbuild/protobuf";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import { PollRequestSchema, PollResponseSchema } from "../../../gen/towline/v1/session_pb.js";
import { encode } from "../../session/codec.js";
import type { Carrier } from "../carrier.js";
import { batchOf, type HttpSession, Uplink } from "../http/uplink.js";

export function pollCarrier(session: HttpSession): Carrier {
  const { service, key, maxBodyBytes } = session;
  return {
    name: "poll",
    attach(attachment, first, listener) {
      const uplink = new Uplink(session, attachment, listener);
      const poll = (batch: Batch): void => {
        const body = encode(PollRequestSchema, create(PollRequestSchema, { key, attachment, batch }));
        uplink.down = service.unary(
          { method: "Poll", body, reply: PollResponseSchema, maxBytes: maxBodyBytes },
          {
            reply(reply) {
              listener.receive(batchOf("Poll", reply));
              if (!uplink.closed && !reply.batch?.close) poll(listener.signals());
            },
            fail: listener.fail,
          },
        );
      };
      poll(first);
      return uplink;
    },
  };
}
