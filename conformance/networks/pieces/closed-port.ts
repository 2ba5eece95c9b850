import { once } from "node:events";
import { connect, createServer } from "node:net";
import { LOOPBACK, type Site } from "./site.js";

/** The site's port, refusing connections. It is held as one end of a connection, so that no server takes it. */
export async function closedPort(site: Site): Promise<number> {
  const port = await site.listen(createServer());
  const holder = site.own(
    connect({ host: LOOPBACK, port, localAddress: LOOPBACK, localPort: site.options.port }),
  );
  await once(holder, "connect");
  return holder.localPort as number;
}
