"""Prints standard input with its completion: `printf 'towline tow' | python3 complete.py URL`."""

import asyncio
import os
import sys

from towline_client import Client, Endpoint, Outcome, StatusError, TextBuffer, length


async def main(url: str, buffer: TextBuffer) -> None:
    client = await Client.connect(Endpoint(url, lambda: os.environ["TOWLINE_TOKEN"]))
    try:
        document = client.open("untitled:stdin", buffer)
        settled: asyncio.Future[Outcome] = asyncio.Future()
        client.complete(document, length(buffer.read()), settled.set_result)
        outcome = await asyncio.shield(settled)
        if isinstance(outcome, StatusError):
            raise outcome
        if outcome:
            document.accept(outcome)
        print(buffer.read())
    finally:
        await client.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], TextBuffer(sys.stdin.read())))
