"""Python counts code points, and Towline counts UTF-16 code units (TXT-1)."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple


class Edit(NamedTuple):
    """Unlike the schema's Edit, this one can hold a lone surrogate, as an editor's may."""

    start: int
    end: int
    text: str


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def length(text: str) -> int:
    return len(_utf16(text)) // 2


def well_formed(text: str) -> str:
    """Replaces each lone surrogate with U+FFFD (TXT-4)."""
    return _utf16(text).decode("utf-16-le", "replace")


def crc32(text: str) -> int:
    return zlib.crc32(text.encode())


def are_valid(text: str, edits: Sequence[Edit]) -> bool:
    """Whether the edits are in order, lie within the well-formed text and split no surrogate pair."""
    units = _utf16(text)
    offsets = [offset for edit in edits for offset in (edit.start, edit.end)]
    bounded = [0, *offsets, len(units) // 2]
    high_bytes = (units[2 * offset + 1] for offset in offsets if 2 * offset < len(units))
    return bounded == sorted(bounded) and not any(0xDC <= byte <= 0xDF for byte in high_bytes)


def apply_edits(text: str, edits: Sequence[Edit]) -> str:
    units = bytearray(_utf16(text))
    for edit in reversed(edits):
        units[2 * edit.start : 2 * edit.end] = _utf16(edit.text)
    return units.decode("utf-16-le", "surrogatepass")
