"""Reads an event stream by the HTML standard's rules (SSE-3)."""

import base64
import codecs
import re
from collections.abc import AsyncIterator

from google.protobuf.message import DecodeError
from towline.v1.batch_pb2 import Batch

from .errors import CarrierError


async def read_batches(pieces: AsyncIterator[bytes], max_bytes: int) -> AsyncIterator[Batch]:
    kind, data = "", ""
    async for line in _read_lines(pieces, max_bytes):
        name, _, value = line.partition(":")
        if name == "event":
            kind = value.removeprefix(" ")
        elif name == "data":
            data += value.removeprefix(" ")
            if len(data) > max_bytes:
                raise CarrierError("an event is too long")
        elif not line:
            if data and kind in ("", "message"):
                yield _decode(data)
            kind, data = "", ""


async def _read_lines(pieces: AsyncIterator[bytes], max_bytes: int) -> AsyncIterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    rest, after_cr = "", False
    async for piece in pieces:
        # A CR ends its line at once, so the LF of a CRLF may come with the next piece.
        text = decoder.decode(piece.removeprefix(b"\n") if after_cr else piece)
        *lines, rest = re.split("\r\n|\r|\n", rest + text)
        after_cr = piece.endswith(b"\r")
        for line in lines:
            yield line
        if len(rest) > max_bytes + len("data: "):
            raise CarrierError("a line of the event stream is too long")


def _decode(data: str) -> Batch:
    try:
        return Batch.FromString(base64.b64decode(data, validate=True))
    except (ValueError, DecodeError) as error:
        raise CarrierError("an event holds no batch") from error
