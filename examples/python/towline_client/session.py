"""Order, acknowledgement and repeats. A session takes batches and gives batches, and knows no sockets."""

import asyncio
from collections import deque
from collections.abc import Callable

from towline.v1.batch_pb2 import Batch, Frame, Opening
from towline.v1.session_pb2 import Limits
from towline.v1.status_pb2 import CODE_CANCELLED, CODE_PROTOCOL_ERROR, CODE_RESOURCE_EXHAUSTED, CODE_UNIMPLEMENTED

from .channel import OVERHEAD, Channel
from .errors import StatusError

MAX_NUMBER = 2**32 - 1
FRAGMENT_BYTES = 16 * 1024
BATCH_BYTES = 64 * 1024  # what a cancel may have to wait behind (LIM-2)
MIN_ROOM = OVERHEAD + 128  # enough for any frame that cannot be split


def weight(frame: Frame) -> int:
    return OVERHEAD + len(frame.message or frame.fragment or (frame.open.kind or frame.end.message).encode())


class Session:
    def __init__(self, limits: Limits) -> None:
        self.received = self.acknowledged = 0
        self.closed_by_server = False
        self.on_news: Callable[[], None] = lambda: None  # called when there is a batch to take
        self.ended: asyncio.Future[StatusError] = asyncio.Future()
        self._limits = limits
        self._unacknowledged: deque[Frame] = deque()
        self._numbered = self._transmitted = self._server_sent = 0
        self._early: dict[int, Frame] = {}
        self._early_weight = 0
        self._next_id = 1
        self._unopened: deque[Channel] = deque()
        self._channels: dict[int, Channel] = {}
        self._last_opened = self._last_accepted = 0
        self._refusals: deque[Frame] = deque()
        self._early_cancels: set[int] = set()

    def open(self, kind: str) -> Channel:
        """At max_channels, the new channel waits for one that is about to end."""
        self.check_number(self._next_id)
        if self.ended.done():
            raise self.ended.result()
        if sum(not each.finished for each in (*self._channels.values(), *self._unopened)) >= self._limits.max_channels:
            raise StatusError(CODE_RESOURCE_EXHAUSTED, "too many channels are open")
        channel = Channel(self._next_id, kind, self._limits, self.on_news)
        self._next_id += 2
        self._unopened.append(channel)
        return channel

    def close(self, reason: StatusError) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)
            for channel in (*self._channels.values(), *self._unopened):
                channel.fail(reason)

    def check_number(self, number: int) -> None:
        if number > MAX_NUMBER:  # SES-13
            self.close(StatusError(CODE_RESOURCE_EXHAUSTED, "the session has run out of numbers"))
            raise self.ended.result()

    @property
    def progress(self) -> int:
        """The count of frames that have got through, in both directions."""
        return self.received + self.acknowledged

    @property
    def outstanding(self) -> bool:
        """Whether frames are known to be on their way, in either direction."""
        return bool(self._unacknowledged) or self._server_sent > self.received

    @property
    def unanswered(self) -> bool:
        """Whether there is something to repeat."""
        return bool(self._unacknowledged) or any(each.cancelled or each.blocked for each in self._channels.values())

    @property
    def awaiting(self) -> bool:
        return self.outstanding or any(each.finished or each.blocked for each in self._channels.values())

    def rewind(self) -> None:
        """Sends again whatever has had no answer."""
        self._transmitted = self.acknowledged
        self.on_news()

    def take_batch(self) -> Batch:
        self._number_frames()
        batch = Batch(
            ack=self.received, frames=[each for each in self._unacknowledged if each.sequence > self._transmitted]
        )
        self._transmitted = self._numbered
        for channel in self._channels.values():
            channel.add_signals(batch)
        return batch

    @property
    def _room(self) -> int:
        """What is left of the window, which is kept to one batch."""
        window = min(self._limits.window_bytes, self._limits.max_batch_bytes, BATCH_BYTES)
        return window - sum(map(weight, self._unacknowledged))

    @property
    def _has_frames(self) -> bool:
        may_open = self._unopened and len(self._channels) < self._limits.max_channels
        return bool(self._refusals or may_open) or any(each.ready for each in self._channels.values())

    def _number_frames(self) -> None:
        room = self._room
        while room >= MIN_ROOM and (frame := self._next_frame(min(room - OVERHEAD, FRAGMENT_BYTES))):
            self.check_number(self._numbered + 1)
            self._numbered += 1
            frame.sequence = self._numbered
            self._unacknowledged.append(frame)
            room -= weight(frame)

    def _next_frame(self, max_bytes: int) -> Frame | None:
        if self._refusals:
            return self._refusals.popleft()
        while self._unopened and len(self._channels) < self._limits.max_channels:
            channel = self._unopened.popleft()
            if not channel.cancelled:  # CAN-2
                self._channels[channel.id] = channel
                self._last_opened = channel.id
                return Frame(channel=channel.id, open=Opening(kind=channel.kind))
        for channel in self._channels.values():
            if frame := channel.next_frame(max_bytes):
                self._channels[channel.id] = self._channels.pop(channel.id)  # channels take turns (CHN-12)
                return frame
        return None

    def receive(self, batch: Batch) -> None:
        if self.ended.done():
            return
        try:
            self._receive_signals(batch)
            for frame in batch.frames:
                self._receive_frame(frame)
            # The batch may have made room or granted credit. Repeats are acknowledged too (SES-8).
            if batch.frames or batch.blocked or (self._room >= MIN_ROOM and self._has_frames):
                self.on_news()
        except StatusError as reason:
            self.close(reason)

    def _receive_signals(self, batch: Batch) -> None:
        if batch.HasField("close"):
            self.closed_by_server = True
            raise StatusError(batch.close.code, batch.close.message)
        if batch.ack > self._numbered:
            raise StatusError(CODE_PROTOCOL_ERROR, "the ack is for a frame that was never sent")
        while self.acknowledged < batch.ack:
            self.acknowledged = self._unacknowledged.popleft().sequence
        self._server_sent = max(self._server_sent, batch.sent)
        for credit in batch.credits:
            if channel := self._channels.get(credit.channel):
                channel.send_limit = max(channel.send_limit, credit.limit_bytes)
        for channel_id in batch.blocked:
            if channel := self._channels.get(channel_id):
                channel.credit_due = True
        for channel_id in batch.cancels:
            is_early = channel_id % 2 == 0 and channel_id > self._last_accepted
            if is_early and len(self._early_cancels) < self._limits.max_channels:  # CAN-6
                self._early_cancels.add(channel_id)

    def _receive_frame(self, frame: Frame) -> None:
        if not frame.sequence or not frame.channel:
            raise StatusError(CODE_PROTOCOL_ERROR, "a frame has sequence number 0 or channel 0")
        if frame.sequence <= self.received or frame.sequence in self._early:
            return
        if frame.sequence == self.received + 1 or self._early_weight + weight(frame) <= self._limits.window_bytes:
            self._early[frame.sequence] = frame
            self._early_weight += weight(frame)
        while due := self._early.pop(self.received + 1, None):
            self._early_weight -= weight(due)
            self.received += 1
            self._dispatch(due)

    def _dispatch(self, frame: Frame) -> None:
        body = frame.WhichOneof("body")
        if body is None:  # VER-3
            return
        if body == "open":
            self._refuse(frame.channel)
        elif frame.channel > (self._last_opened if frame.channel % 2 else self._last_accepted):
            raise StatusError(CODE_PROTOCOL_ERROR, "a frame came before its channel's open")
        elif channel := self._channels.get(frame.channel):
            if body == "end":
                del self._channels[frame.channel]
            channel.receive(frame)

    def _refuse(self, channel_id: int) -> None:
        """This client serves no kind of channel (CHN-3)."""
        if channel_id % 2 or channel_id <= self._last_accepted:
            raise StatusError(CODE_PROTOCOL_ERROR, "an open has an id that the server may not use")
        if len(self._refusals) >= self._limits.max_channels:
            raise StatusError(CODE_RESOURCE_EXHAUSTED, "the server opened more than max_channels")
        code = CODE_CANCELLED if channel_id in self._early_cancels else CODE_UNIMPLEMENTED
        self._refusals.append(Frame(channel=channel_id, end={"code": code}))
        self._last_accepted = channel_id
        self._early_cancels = {each for each in self._early_cancels if each > channel_id}
