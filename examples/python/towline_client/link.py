"""Keeps a session attached: the choice of carrier, liveness, repeats and resuming."""

import asyncio
import logging
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count
from time import monotonic

from towline.v1 import session_pb2 as pb
from towline.v1.batch_pb2 import Batch
from towline.v1.status_pb2 import CODE_INTERNAL, CODE_PERMISSION_DENIED, CODE_UNAVAILABLE

from .attachment import Attachment
from .errors import CarrierError, StatusError, UnauthenticatedError
from .http import CONNECT_SECONDS, Connection, Endpoint
from .session import Session

log = logging.getLogger(__name__)


@dataclass
class Route:
    """A carrier, and how it has fared since it was last of use."""

    carrier: pb.Carrier
    attachment: Attachment | None = None
    failures: int = 0
    timeouts: int = 0
    refused: bool = False
    failed_at: float = 0


class Link:
    """Probes the carriers side by side. `carriers` has the best first."""

    def __init__(
        self, session: Session, endpoint: Endpoint, terms: pb.OpenResponse, carriers: list[pb.Carrier]
    ) -> None:
        self._session, self._endpoint, self._terms = session, endpoint, terms
        self._routes = [Route(carrier) for carrier in carriers]
        self._downlink: Attachment | None = None
        self._numbers, self._choices = count(1), count(1)
        self._tasks = asyncio.TaskGroup()
        self._resend = self._resend_wait = terms.timers.resend_ms / 1000
        self._ping_after = terms.timers.ping_after_ms / 1000
        self._ping_timeout = terms.timers.ping_timeout_ms / 1000
        self._heartbeat = terms.timers.heartbeat_ms / 1000
        self._resume_window = terms.timers.resume_window_ms / 1000
        self._progress = self._acknowledged = 0
        self._resent_at = self._moved_at = self._healthy_at = self._sent_at = monotonic()
        session.on_news = lambda: self._downlink.wake.set() if self._downlink else None

    async def run(self) -> None:
        """Returns when the session has ended and the server has been told, if it can be."""
        try:
            async with self._tasks:
                await self._watch()
                raise self._session.ended.result()  # ends the group's tasks
        except* StatusError:
            pass
        except* Exception:
            log.exception("the client, or a callback of the application, failed")
            self._session.close(StatusError(CODE_INTERNAL, "the client failed"))
        if not self._session.closed_by_server:
            await self._send_alone(Batch(close=self._session.ended.result().status))

    async def _watch(self) -> None:
        tick = min(self._resend, self._ping_after, self._ping_timeout, self._heartbeat / 2) / 4
        self._attach()
        while not self._session.ended.done():
            before = monotonic()
            await asyncio.wait([self._session.ended], timeout=tick)
            now = monotonic()
            if now - before > tick + self._ping_timeout:  # asleep (LIV-5)
                self._moved_at = self._healthy_at = now
                for attachment in self._attachments:
                    attachment.ping()
            self._repeat(now)
            self._check_liveness(now)
            self._check_progress(now)
            self._attach()

    @property
    def _attachments(self) -> list[Attachment]:
        return [route.attachment for route in self._routes if route.attachment]

    def _attach(self) -> None:
        """Tries each carrier that is better than the best proven one, once its back-off is over (CAR-16)."""
        longest = 60 if self._downlink else self._resend
        for route in self._routes:
            if self._session.ended.done() or (route.attachment and route.attachment.proven):
                return
            backoff = min(self._resend / 8 * (2 ** min(route.failures - 1, 16) - 1), longest)
            if not route.attachment and monotonic() >= route.failed_at + backoff:
                patience = self._ping_timeout * 2 ** min(route.timeouts, 3)  # the path may just be slow
                route.attachment = Attachment(self._session, self._terms, next(self._numbers), patience, self._choose)
                self._tasks.create_task(self._carry(route, route.attachment))

    async def _carry(self, route: Route, attachment: Attachment) -> None:
        refused = False
        try:
            await attachment.run(self._endpoint, route.carrier)
        except CarrierError as error:
            log.info("%s failed: %s", pb.Carrier.Name(route.carrier), error)
            refused = isinstance(error, UnauthenticatedError)
        if refused and route.refused and not attachment.pongs:  # SEC-5
            self._session.close(StatusError(CODE_PERMISSION_DENIED, "the token was refused twice"))
        if attachment.useful:
            route.failures = route.timeouts = 0
        route.failures += 1
        route.timeouts += attachment.timed_out
        route.attachment, route.refused, route.failed_at = None, refused, monotonic()
        self._choose()
        self._attach()

    def _choose(self) -> None:
        """Chooses the best proven attachment or, failing that, the best that has answered (CAR-13)."""
        attachments = self._attachments
        best = max((each for each in attachments if each.pongs), key=lambda each: each.proven, default=None)
        if best and not self._session.outstanding:
            self._healthy_at = max(self._healthy_at, best.life_at)
        if best and best.proven:
            for worse in attachments[attachments.index(best) + 1 :]:
                worse.stop(timed_out=False)
        if best is self._downlink:
            return
        if self._downlink:
            self._downlink.choice = 0
        self._downlink = best
        if best:
            best.choice = next(self._choices)
            self._resent_at = self._moved_at = monotonic()
            self._session.rewind()

    def _repeat(self, now: float) -> None:
        """The timer of SES-12."""
        if not self._session.unanswered or self._session.acknowledged > self._acknowledged:
            self._acknowledged = self._session.acknowledged
            self._resent_at, self._resend_wait = now, self._resend
        elif now - self._resent_at >= self._resend_wait:
            self._resent_at, self._resend_wait = now, min(2 * self._resend_wait, 4 * self._resend)
            self._session.rewind()

    def _check_liveness(self, now: float) -> None:
        quiet = min(self._ping_after, self._heartbeat / 2) if self._session.awaiting else self._heartbeat / 2
        for attachment in self._attachments:
            if attachment.pinged_at is None:
                if now - attachment.life_at >= quiet:
                    attachment.ping()
            elif now - attachment.pinged_at >= attachment.patience:  # LIV-3
                attachment.stop(timed_out=True)
            self._sent_at = max(self._sent_at, attachment.sent_at)
        if now - self._sent_at >= self._heartbeat * 3 / 4:  # LIV-1, even while the attachments wait for replies
            self._sent_at = now
            self._tasks.create_task(self._send_alone(Batch(ack=self._session.received)))

    def _check_progress(self, now: float) -> None:
        if self._session.progress > self._progress:
            self._progress, self._moved_at, self._healthy_at = self._session.progress, now, now
        elif not self._session.outstanding:
            self._moved_at = now
        if self._downlink and now - self._moved_at >= max(4 * self._resend, self._downlink.patience):  # LIV-4
            self._downlink.stop(timed_out=True)
        if now - self._healthy_at >= self._resume_window:
            self._session.close(StatusError(CODE_UNAVAILABLE, "nothing got through within the resume window"))

    async def _send_alone(self, batch: Batch) -> None:
        """One Append, on a connection of its own. It may name any attachment (CAR-7)."""
        request = pb.AppendRequest(key=self._terms.key, attachment=next(self._numbers), batch=batch)
        with suppress(CarrierError, TimeoutError), closing(Connection(self._endpoint)) as connection:
            async with asyncio.timeout(CONNECT_SECONDS / 2):
                self._session.receive((await connection.call("Append", request, pb.AppendResponse)).batch)
