"""The `completion` exchange."""

from collections.abc import Callable

from towline.v1.completion_pb2 import CompletionRequest, CompletionResponse
from towline.v1.document_pb2 import Feedback
from towline.v1.status_pb2 import CODE_STALE
from towline.v1.text_pb2 import Anchor

from .document import Document, Result
from .errors import StatusError
from .session import Session
from .text import Edit

Outcome = Result | StatusError | None
"""None means that the request was cancelled, was stale or had no result."""


class Completion:
    """Calls `on_text` with each fresh part, and then `on_settled` once."""

    def __init__(
        self,
        session: Session,
        document: Document,
        request: Anchor,
        on_settled: Callable[[Outcome], None],
        on_text: Callable[[str], None] | None,
    ) -> None:
        self._document, self._on_settled, self._on_text = document, on_settled, on_text
        self._anchor: Anchor | None = None
        self._text = ""
        self._settled = False
        self._channel = session.open("completion")
        self._channel.on_message, self._channel.on_end = self._receive, self._ended
        self._channel.send(CompletionRequest(anchor=request))
        self._channel.finish()

    def cancel(self) -> None:
        """Settles at once, unless it has settled already (CAN-1)."""
        if not self._settled:
            self._channel.cancel()
            self._settle(None)

    def _receive(self, data: bytes) -> None:
        response = CompletionResponse.FromString(data)
        if self._anchor is None:
            self._anchor = response.anchor
        if not self._document.admits(self._anchor):
            self.cancel()
        elif response.chunks.text:
            self._text += response.chunks.text
            if self._on_text:
                self._on_text(response.chunks.text)

    def _ended(self, error: StatusError | None) -> None:
        if error:
            self._settle(None if error.status.code == CODE_STALE else error)
        elif self._anchor is not None and self._document.admits(self._anchor):
            edit = Edit(self._anchor.range.start, self._anchor.range.end, self._text)
            self._settle(Result(self._anchor, [edit], Feedback(completion=self._channel.id)))
        else:
            self._settle(None)

    def _settle(self, outcome: Outcome) -> None:
        self._settled = True
        self._on_settled(outcome)
