"""A Towline client for asyncio. Use it from the event loop's thread, where it also calls you back."""

from .client import CARRIERS, Client
from .completion import Completion, Outcome
from .document import Buffer, Document, Result, TextBuffer
from .errors import CarrierError, StatusError
from .http import Endpoint
from .text import Edit, length

__all__ = [
    "CARRIERS",
    "Buffer",
    "CarrierError",
    "Client",
    "Completion",
    "Document",
    "Edit",
    "Endpoint",
    "Outcome",
    "Result",
    "StatusError",
    "TextBuffer",
    "length",
]
