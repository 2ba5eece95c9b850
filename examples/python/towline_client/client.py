"""Opens a session, and starts its exchanges."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Self

from towline.v1 import session_pb2 as pb
from towline.v1.status_pb2 import CODE_OK

from .completion import Completion, Outcome
from .document import Buffer, Document, Result
from .errors import CarrierError, StatusError
from .http import CONNECT_SECONDS, Connection, Endpoint
from .link import Link
from .session import Session

VERSION = 1
CARRIERS = (pb.CARRIER_SSE, pb.CARRIER_POLL)


class Client:
    def __init__(self, endpoint: Endpoint, terms: pb.OpenResponse, carriers: list[pb.Carrier]) -> None:
        self._session = Session(terms.limits)
        self._link = asyncio.create_task(Link(self._session, endpoint, terms, carriers).run())

    @classmethod
    async def connect(cls, endpoint: Endpoint, carriers: Sequence[pb.Carrier] = CARRIERS) -> Self:
        """Returns once Open has been answered, or raises CarrierError or TimeoutError."""
        with closing(Connection(endpoint)) as connection:
            async with asyncio.timeout(2 * CONNECT_SECONDS):
                terms = await connection.call("Open", pb.OpenRequest(versions=[VERSION]), pb.OpenResponse)
        stated = all(len(part.ListFields()) == len(part.DESCRIPTOR.fields) for part in (terms.limits, terms.timers))
        if terms.version != VERSION or not stated:
            raise CarrierError("Open: the reply is not for version 1, or lacks a limit or a timer")
        usable = [carrier for carrier in CARRIERS if carrier in carriers and carrier in terms.carriers]
        if not usable:
            raise CarrierError("the server offers none of the wanted carriers")
        return cls(endpoint, terms, usable)

    def open(self, uri: str, buffer: Buffer, on_suggestion: Callable[[Result], None] | None = None) -> Document:
        return Document(self._session, uri, buffer, on_suggestion)

    def complete(
        self,
        document: Document,
        offset: int,
        on_settled: Callable[[Outcome], None],
        on_text: Callable[[str], None] | None = None,
    ) -> Completion:
        """Asks for a completion at a UTF-16 offset, and cancels the document's earlier one (CMP-15)."""
        document.cancel_completion()
        completion = Completion(self._session, document, document.anchor(offset, offset), on_settled, on_text)
        document.cancel_completion = completion.cancel
        return completion

    async def close(self) -> None:
        """Ends the session. What has not been sent by now is dropped."""
        self._session.close(StatusError(CODE_OK, "the session was closed"))
        await self._link
