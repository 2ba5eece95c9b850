"""The specification's test vectors, and the text that neither they nor the suite can hold: lone surrogates."""

import json
import unittest
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from towline.v1.document_pb2 import DocumentRequest, Snapshot
from towline.v1.session_pb2 import Limits

from towline_client import Document, Edit, TextBuffer, text
from towline_client.events import read_batches
from towline_client.session import Session

LIMITS = Limits(
    max_batch_bytes=2048, window_bytes=2048, max_message_bytes=1024, max_channels=4, initial_credit_bytes=1024
)


def vectors(name: str) -> list[dict[str, Any]]:
    return list(json.loads((Path(__file__).parents[2] / "spec/vectors" / name).read_bytes()))


async def in_pieces(data: bytes, size: int) -> AsyncIterator[bytes]:
    for start in range(0, len(data), size):
        yield data[start : start + size]


class Vectors(unittest.IsolatedAsyncioTestCase):
    async def test_event_streams(self) -> None:
        for case in vectors("event-streams.json"):
            stream = case["stream"].encode()
            for size in range(1, len(stream) + 1):
                batches = [MessageToDict(batch) async for batch in read_batches(in_pieces(stream, size), 1024)]
                self.assertEqual(batches, case["batches"], f"{case['name']}, in pieces of {size}")

    def test_edits(self) -> None:
        for case in vectors("edits.json"):
            edits = [Edit(**edit) for edit in case["edits"]]
            self.assertEqual(text.are_valid(case["text"], edits), case["result"] is not None, case["name"])
            if case["result"]:
                edited = text.apply_edits(case["text"], edits)
                result = {"text": edited, "length": text.length(edited), "crc32": text.crc32(edited)}
                self.assertEqual(result, case["result"], case["name"])

    async def test_edits_that_split_and_join_a_surrogate_pair(self) -> None:
        session, buffer = Session(LIMITS), TextBuffer("😀!")
        document = Document(session, "u", buffer, None)
        for edit in (Edit(1, 1, "x"), Edit(1, 2, "")):
            buffer.apply([edit])
            document.changed([edit])
        sent = [DocumentRequest.FromString(frame.message).snapshot for frame in session.take_batch().frames[1:]]
        texts = ["😀!", "\ufffdx\ufffd!", "😀!"]
        self.assertEqual(sent, [Snapshot(uri="u", version=number, text=each) for number, each in enumerate(texts, 1)])
