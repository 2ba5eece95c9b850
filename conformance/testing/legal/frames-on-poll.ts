import { emptyBatch } from "../../../reference-impl/session/batch.js";
import { fetching } from "../defects/client/wrapping.js";
import { tamperWithRequest } from "../tamper.js";

/** Far above the numbers that the client gives its own attachments. */
const FIRST_ATTACHMENT = 1_000_000;

/** Sends the frames of each `Append` ahead of it, in the one `Poll` of a new attachment, which a ping gets answered. */
export function framesOnPoll(shown: () => void): ReturnType<typeof fetching> {
  let attachment = FIRST_ATTACHMENT;
  return fetching(["poll"], async (call) => {
    if (call.method !== "Append") return call.send();
    const { url, body } = call;
    let frames = 0;
    call.url = url.replace(/Append$/, "Poll");
    call.body = tamperWithRequest(body, false, (request) => {
      const { batch = emptyBatch() } = request;
      frames = batch.frames.length;
      request.attachment = attachment++;
      request.batch = { ...emptyBatch(), frames: batch.frames, ack: batch.ack, ping: 1 };
    });
    if (frames > 0) {
      shown();
      const reply = await call.send();
      if (!reply.ok) return reply;
      await reply.arrayBuffer();
    }
    call.url = url;
    call.body = tamperWithRequest(body, false, ({ batch }) => batch?.frames.splice(0));
    return call.send();
  });
}
