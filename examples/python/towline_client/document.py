"""The `document` exchange: keeps the agent's mirror, judges anchors and applies results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from towline.v1 import document_pb2 as pb
from towline.v1 import text_pb2

from . import text
from .errors import StatusError
from .session import Session
from .text import Edit

SIGNIFICANT_UNITS = 3


class Buffer(Protocol):
    """The editor's own text."""

    def read(self) -> str: ...

    def apply(self, edits: Sequence[Edit]) -> None:
        """Makes all the edits before it returns, without calling `Document.changed`."""


@dataclass
class TextBuffer:
    """A buffer that is just a string."""

    content: str

    def read(self) -> str:
        return self.content

    def apply(self, edits: Sequence[Edit]) -> None:
        self.content = text.apply_edits(self.content, edits)


@dataclass
class Result:
    """A whole completion or suggestion."""

    anchor: text_pb2.Anchor
    edits: list[Edit]
    feedback: pb.Feedback


class Document:
    """One opening of a buffer. If the agent or the session ends it, `error` says why."""

    def __init__(
        self, session: Session, uri: str, buffer: Buffer, on_suggestion: Callable[[Result], None] | None
    ) -> None:
        self.error: StatusError | None = None
        self.discarded = 0  # the count of stale results
        self.cancel_completion: Callable[[], None] = lambda: None
        self._session, self._uri, self._buffer, self._on_suggestion = session, uri, buffer, on_suggestion
        self._version = self._snapshot_version = 0
        self._reported = ""
        self._channel = session.open("document")
        self._channel.on_message, self._channel.on_end = self._receive, self._ended
        self._send_snapshot()

    @property
    def closed(self) -> bool:
        return self._channel.finished

    def changed(self, edits: Sequence[Edit]) -> None:
        """Reports edits that the buffer has just had. Their offsets refer to the text before all of them."""
        if self.closed:
            return
        live = self._read()
        edits = [edit._replace(text=text.well_formed(edit.text)) for edit in edits]
        if text.are_valid(self._reported, edits) and text.apply_edits(self._reported, edits) == live:
            changes = [text_pb2.Edit(**edit._asdict()) for edit in edits]
            change = pb.Change(base_version=self._version, edits=changes, length=text.length(live))
            self._advance(live)
            self._channel.send(pb.DocumentRequest(change=change))
        else:  # an edit was missed, or this one splits or joins a surrogate pair (TXT-3)
            self._send_snapshot()
        if sum(edit.end - edit.start for edit in edits) > SIGNIFICANT_UNITS:  # CMP-15
            self.cancel_completion()

    def accept(self, result: Result) -> bool:
        """Applies the result, unless it is stale or has had a verdict. Says whether it did."""
        if result.feedback.verdict or not self.admits(result.anchor):
            return False
        self._buffer.apply(result.edits)
        self.changed(result.edits)
        growth = text.length(self._reported) - result.anchor.length
        result.feedback.range.start, result.feedback.range.end = (
            result.anchor.range.start,
            result.anchor.range.end + growth,
        )
        self._judge(result, pb.VERDICT_ACCEPTED)
        return True

    def reject(self, result: Result) -> None:
        if not result.feedback.verdict and self.admits(result.anchor):
            self._judge(result, pb.VERDICT_REJECTED)

    def close(self) -> None:
        self._channel.finish()
        self.cancel_completion()

    def anchor(self, start: int, end: int) -> text_pb2.Anchor:
        """Names a range of the live buffer, for a request (CMP-1)."""
        self._catch_up()
        if self.closed:
            raise self.error or ValueError("the document is closed")
        if not text.are_valid(self._reported, [Edit(start, end, "")]):
            raise ValueError("the range lies outside the text, or splits a surrogate pair")
        return self._anchor(text_pb2.Range(start=start, end=end))

    def admits(self, anchor: text_pb2.Anchor) -> bool:
        """Whether a result's anchor is fresh. If not, the result counts as discarded."""
        self._catch_up()
        current = self._anchor(anchor.range)
        fresh = (
            not self.closed
            and all(
                getattr(anchor, name) == getattr(current, name) for name in ("document", "version", "length", "crc32")
            )
            and text.are_valid(self._reported, [Edit(anchor.range.start, anchor.range.end, "")])
        )
        self.discarded += not fresh
        return fresh

    def _anchor(self, span: text_pb2.Range) -> text_pb2.Anchor:
        length, crc32 = text.length(self._reported), text.crc32(self._reported)
        return text_pb2.Anchor(document=self._channel.id, version=self._version, length=length, crc32=crc32, range=span)

    def _read(self) -> str:
        return text.well_formed(self._buffer.read())

    def _catch_up(self) -> None:
        if not self.closed and self._read() != self._reported:  # ANC-5
            self._send_snapshot()

    def _advance(self, live: str) -> None:
        self._session.check_number(self._version + 1)
        self._version += 1
        self._reported = live

    def _send_snapshot(self) -> None:
        self._advance(self._read())
        self._snapshot_version = self._version
        self._channel.send(
            pb.DocumentRequest(snapshot=pb.Snapshot(uri=self._uri, version=self._version, text=self._reported))
        )

    def _judge(self, result: Result, verdict: pb.Verdict) -> None:
        result.feedback.verdict = verdict
        self._channel.send(pb.DocumentRequest(feedback=result.feedback))

    def _receive(self, data: bytes) -> None:
        message = pb.DocumentResponse.FromString(data)
        if message.HasField("resync") and not self.closed and self._snapshot_version <= message.resync.version:  # DOC-5
            self._send_snapshot()
        elif message.HasField("suggestion") and self._on_suggestion and self.admits(message.suggestion.anchor):
            anchor = message.suggestion.anchor
            edits = [Edit(edit.start, edit.end, edit.text) for edit in message.suggestion.edits]
            inside = all(anchor.range.start <= edit.start and edit.end <= anchor.range.end for edit in edits)
            if inside and text.are_valid(self._reported, edits):  # ANC-6
                self._on_suggestion(Result(anchor, edits, pb.Feedback(suggestion=message.suggestion.id)))

    def _ended(self, error: StatusError | None) -> None:
        self.error = error
        self._channel.cancel()
