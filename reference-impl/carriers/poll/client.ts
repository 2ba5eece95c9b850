import { create } from "@bufbuild/protobuf";
import type { Batch } from "../../../gen/towline/v1/batch_pb.js";
import { PollRequestSchema, PollResponseSchema } from "../../../gen/towline/v1/session_pb.js";
import { afterTurn } from "../../runtime/platform.js";
import { encode } from "../../session/codec.js";
import type { Carrier } from "../carrier.js";
import { batchOf, type HttpSession, Uplink } from "../http/uplink.js";

export function pollCarrier(session: HttpSession): Carrier {
  const { service, key, maxBodyBytes } = session;
  return {
    name: "poll",
    attach(attachment, first, listener) {
      const uplink = new Uplink(session, attachment, listener);
      const append = uplink.send.bind(uplink);
      let polling = false;
      const poll = (batch: Batch): void => {
        polling = true;
        const body = encode(PollRequestSchema, create(PollRequestSchema, { key, attachment, batch }));
        uplink.down = service.unary(
          { method: "Poll", body, reply: PollResponseSchema, maxBytes: maxBodyBytes },
          {
            reply(reply) {
              listener.receive(batchOf("Poll", reply));
              if (reply.batch?.close) return;
              polling = false;
              afterTurn(() => polling || uplink.closed || poll(listener.signals()));
            },
            fail: listener.fail,
          },
        );
      };
      // What is sent in the turn after a reply rides on the next Poll, which saves a request and often a connection.
      uplink.send = (batch) =>
        polling ? append(batch) : poll({ ...batch, choice: listener.signals().choice });
      poll(first);
      return uplink;
    },
  };
}
