"""A channel that the client opened: fragments, credit and cancellation."""

from collections import deque
from collections.abc import Callable

from google.protobuf.message import DecodeError, Message
from towline.v1.batch_pb2 import Batch, Finish, Frame
from towline.v1.session_pb2 import Limits
from towline.v1.status_pb2 import (
    CODE_INTERNAL,
    CODE_INVALID_ARGUMENT,
    CODE_OK,
    CODE_PROTOCOL_ERROR,
    CODE_RESOURCE_EXHAUSTED,
)

from .errors import StatusError

OVERHEAD = 32


class Channel:
    """Calls `on_message` with each message, then `on_end` once, with None for success. A cancel silences both."""

    on_message: Callable[[bytes], None]
    on_end: Callable[[StatusError | None], None]

    def __init__(self, channel_id: int, kind: str, limits: Limits, wake: Callable[[], None]) -> None:
        self.id, self.kind = channel_id, kind
        self.finished = self.cancelled = False
        self.send_limit = limits.initial_credit_bytes
        self.credit_due = False
        self._limits, self._wake = limits, wake
        self._unsent: deque[bytes | Finish] = deque()
        self._offset = 0  # how much of the first unsent message has left in fragments
        self._sent_weight = self._received_weight = 0
        self._granted = limits.initial_credit_bytes
        self._partial: bytearray | None = None

    def send(self, message: Message) -> None:
        data = message.SerializeToString()
        if len(data) > self._limits.max_message_bytes:
            self.fail(StatusError(CODE_RESOURCE_EXHAUSTED, "the message is longer than the server allows"))
        elif not self.finished:
            self._unsent.append(data)
            self._wake()

    def finish(self) -> None:
        if not self.finished:
            self.finished = True
            self._unsent.append(Finish())
            self._wake()

    def cancel(self) -> None:
        self.finished = self.cancelled = True
        self._unsent.clear()
        self._wake()

    def fail(self, error: StatusError) -> None:
        if not self.cancelled:
            self.cancel()
            self.on_end(error)

    @property
    def blocked(self) -> bool:
        return bool(self._unsent) and isinstance(self._unsent[0], bytes) and self._sent_weight >= self.send_limit

    @property
    def ready(self) -> bool:
        return bool(self._unsent) and not self.blocked

    def next_frame(self, max_bytes: int) -> Frame | None:
        if not self.ready:
            return None
        head = self._unsent[0]
        if isinstance(head, Finish):
            self._unsent.popleft()
            return Frame(channel=self.id, finish=head)
        piece = head[self._offset : self._offset + max_bytes]
        self._offset += len(piece)
        if self._offset < len(head):
            return Frame(channel=self.id, fragment=piece)
        # A message counts only now, so that one that has started is never blocked (CRD-2).
        self._sent_weight += len(head) + OVERHEAD
        self._offset = 0
        self._unsent.popleft()
        return Frame(channel=self.id, message=piece)

    def add_signals(self, batch: Batch) -> None:
        if self.cancelled:
            batch.cancels.append(self.id)
        if self.blocked:
            batch.blocked.append(self.id)
        if self.credit_due and self._received_weight:
            self._granted = self._received_weight + self._limits.initial_credit_bytes
            batch.credits.add(channel=self.id, limit_bytes=self._granted)
        self.credit_due = False

    def receive(self, frame: Frame) -> None:
        """Takes the server's next frame. Raises StatusError if it has to end the session."""
        if frame.HasField("finish"):
            raise StatusError(CODE_PROTOCOL_ERROR, "a finish came from the acceptor")
        if frame.HasField("end"):
            if frame.end.code != CODE_OK:
                self.fail(StatusError(frame.end.code, frame.end.message))
            elif self._partial is not None:
                self.fail(StatusError(CODE_INTERNAL, "the channel ended inside a message"))
            elif not self.cancelled:
                self.on_end(None)
            return
        if self._partial is None:
            if self._received_weight >= self._granted:
                raise StatusError(CODE_PROTOCOL_ERROR, "a message started without credit")
            self._partial = bytearray()
        self._partial += frame.fragment or frame.message
        if len(self._partial) > self._limits.max_message_bytes:
            raise StatusError(CODE_RESOURCE_EXHAUSTED, "a message is longer than max_message_bytes")
        if frame.HasField("message"):
            message, self._partial = bytes(self._partial), None
            self._consume(message)

    def _consume(self, message: bytes) -> None:
        self._received_weight += len(message) + OVERHEAD
        self.credit_due |= self._granted - self._received_weight <= self._limits.initial_credit_bytes // 2
        if not self.cancelled:
            try:
                self.on_message(message)
            except DecodeError:
                self.fail(StatusError(CODE_INVALID_ARGUMENT, "a message could not be decoded"))  # CHN-9
