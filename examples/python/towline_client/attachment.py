"""One use of `sse` or `poll`: a connection down, and another for one Append at a time."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from time import monotonic

from towline.v1 import session_pb2 as pb
from towline.v1.batch_pb2 import Batch

from .errors import CarrierError
from .events import read_batches
from .http import Connection, Endpoint
from .session import Session


class Attachment:
    def __init__(
        self, session: Session, terms: pb.OpenResponse, number: int, patience: float, on_pong: Callable[[], None]
    ) -> None:
        self.choice = 0  # not 0 while this is the downlink
        self.pongs = 0
        self.useful = False  # whether it has done more than answer the probe
        self.timed_out = False
        self.life_at = self.sent_at = monotonic()
        self.pinged_at: float | None = self.life_at  # None once life has followed the latest ping
        self.patience = patience
        self.wake = asyncio.Event()
        self._session, self._key, self._number = session, terms.key, number
        self._on_pong = on_pong
        self._max_bytes = 2 * terms.limits.max_batch_bytes + 256 * 1024  # LIM-5
        self._pings, self._answered, self._ping_due = 1, 0, False
        self._stopped: asyncio.Future[None] = asyncio.Future()

    @property
    def proven(self) -> bool:
        return self.pongs >= 2

    def ping(self) -> None:
        self._pings += 1
        self._ping_due, self.pinged_at = True, monotonic()
        self.wake.set()

    def stop(self, *, timed_out: bool) -> None:
        if not self._stopped.done():
            self.timed_out = timed_out
            self._stopped.set_result(None)

    async def run(self, endpoint: Endpoint, carrier: pb.Carrier) -> None:
        """Returns when it is stopped or its stream ends, and raises CarrierError when a request fails."""
        read = self._read_events if carrier == pb.CARRIER_SSE else self._poll
        with (
            closing(Connection(endpoint, self._max_bytes)) as down,
            closing(Connection(endpoint, self._max_bytes)) as up,
        ):
            parts = [asyncio.create_task(read(down)), asyncio.create_task(self._append(up)), self._stopped]
            try:
                done, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for part in parts:
                    part.cancel()
                await asyncio.gather(*parts, return_exceptions=True)
            done.pop().result()

    async def _read_events(self, connection: Connection) -> None:
        request = pb.EventsRequest(key=self._key, attachment=self._number, batch=Batch(ping=1))
        async for batch in read_batches(connection.stream("Events", request), self._max_bytes):
            self._came_down(batch)

    async def _poll(self, connection: Connection) -> None:
        ping = 1
        while not self._session.ended.done():
            batch = Batch(ack=self._session.received, choice=self.choice, ping=ping)
            request = pb.PollRequest(key=self._key, attachment=self._number, batch=batch)
            self._came_down(_batch_of(await connection.call("Poll", request, pb.PollResponse)))
            ping = 0

    async def _append(self, connection: Connection) -> None:
        while await self.wake.wait() and not self._session.ended.done():
            self.wake.clear()
            batch = self._session.take_batch() if self.choice else Batch()
            batch.choice, batch.ping = self.choice, self._pings if self._ping_due else 0
            self._ping_due, self.sent_at = False, monotonic()
            request = pb.AppendRequest(key=self._key, attachment=self._number, batch=batch)
            try:
                async with asyncio.timeout(self.patience):
                    reply = await connection.call("Append", request, pb.AppendResponse)
            except TimeoutError:
                return self.stop(timed_out=True)
            self._session.receive(_batch_of(reply))

    def _came_down(self, batch: Batch) -> None:
        before = self._session.progress
        self._session.receive(batch)
        progressed = self._session.progress > before
        answered = batch.pong == self._pings > self._answered
        self.useful |= progressed or (answered and self.proven and not self._session.outstanding)
        if progressed or answered:
            self.life_at, self.pinged_at = monotonic(), None
        if answered:
            self._answered = batch.pong
            self.pongs += 1
            self._on_pong()
            if not self.proven:
                self.ping()


def _batch_of(reply: pb.PollResponse | pb.AppendResponse) -> Batch:
    if not reply.HasField("batch"):
        raise CarrierError("the reply holds no batch")
    return reply.batch
