/** What the addon reads, as JSON, from the variable `TOWLINE_ADDON`. */
export interface AddonSettings {
  /** Which bodies are passed on as they arrive. mitmproxy as installed holds both. */
  readonly streamRequests: boolean;
  readonly streamResponses: boolean;
  /** The one address that the proxy connects to. */
  readonly origin: readonly [host: string, port: number];
  /** As a forward proxy, the one name that it accepts in CONNECT. */
  readonly hiddenName: string;
  readonly control: readonly [host: string, port: number];
}

/** The line that the addon prints when it is ready, with the proxy's port and the control port. */
export const ADDON_READY = /towline addon ready (\d+) (\d+)\s/;

/**
 * A mitmproxy addon, kept as text so that it is part of the compiled package.
 *
 * Its control port takes one connection and answers each line with a line of JSON. mitmproxy exits when
 * that connection closes, or if none comes, so a container cannot outlive the process that started it.
 */
export const ADDON_SOURCE = String.raw`
import asyncio
import collections
import json
import os

from mitmproxy import ctx, http, version

SETTINGS = json.loads(os.environ["TOWLINE_ADDON"])
ORPHAN_SECONDS = 60
RECORD_LIMIT = 100_000


def counter(entry, field):
    def count(chunk):
        entry[field] += len(chunk)
        # Over HTTP/1.1 an empty chunk would end the body.
        return [chunk] if chunk else []

    return count


class Lab:
    def __init__(self):
        self.requests = collections.deque(maxlen=RECORD_LIMIT)

    async def running(self):
        self.control = await asyncio.start_server(self.serve, *SETTINGS["control"])
        self.orphaned = asyncio.get_running_loop().call_later(ORPHAN_SECONDS, ctx.master.shutdown)
        proxy_port = ctx.master.addons.get("proxyserver").listen_addrs()[0][1]
        control_port = self.control.sockets[0].getsockname()[1]
        print("towline addon ready", proxy_port, control_port, flush=True)

    async def serve(self, reader, writer):
        self.control.close()
        self.orphaned.cancel()
        try:
            with open(os.path.join(ctx.options.confdir, "mitmproxy-ca-cert.pem")) as file:
                ca = file.read()
            while await reader.readline():
                state = {"version": version.VERSION, "ca": ca, "requests": list(self.requests)}
                writer.write(json.dumps(state).encode() + b"\n")
                await writer.drain()
        finally:
            ctx.master.shutdown()

    def http_connect(self, flow):
        if flow.request.host != SETTINGS["hiddenName"]:
            flow.response = http.Response.make(403)

    def server_connect(self, data):
        host, _ = data.server.address
        if host not in (SETTINGS["hiddenName"], SETTINGS["origin"][0]):
            data.server.error = "the lab connects to its upstream only"
        elif data.server.address != tuple(SETTINGS["origin"]):
            data.server.address = tuple(SETTINGS["origin"])

    def requestheaders(self, flow):
        entry = flow.metadata["towline"] = {
            "method": flow.request.method,
            "path": flow.request.path,
            "httpVersion": "2" if flow.request.is_http2 else "1.1",
            "requestBytes": 0,
            "responseBytes": 0,
        }
        self.requests.append(entry)
        if SETTINGS["streamRequests"]:
            flow.request.stream = counter(entry, "requestBytes")

    def request(self, flow):
        if not flow.request.stream:
            flow.metadata["towline"]["requestBytes"] = len(flow.request.raw_content or b"")

    def responseheaders(self, flow):
        entry = flow.metadata["towline"]
        entry["status"] = flow.response.status_code
        if "content-type" in flow.response.headers:
            entry["responseType"] = flow.response.headers["content-type"]
        if SETTINGS["streamResponses"]:
            flow.response.stream = counter(entry, "responseBytes")

    def response(self, flow):
        if not flow.response.stream:
            flow.metadata["towline"]["responseBytes"] = len(flow.response.raw_content or b"")


addons = [Lab()]
`;
