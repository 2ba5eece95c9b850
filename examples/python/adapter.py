"""Lets `towline conformance client` drive the client. See docs/adapter.md."""

import asyncio
import json
import sys
from dataclasses import dataclass

from google.protobuf import json_format
from towline.conformance.v1 import client_pb2 as pb
from towline.conformance.v1.adapter_pb2 import ROLE_CLIENT, Command, Done, Hello, Report
from towline.v1 import text_pb2

from towline_client import CARRIERS, Client, Completion, Document, Edit, Endpoint, Outcome, Result, TextBuffer


def report(event: Report) -> None:
    print(json.dumps(json_format.MessageToDict(event)), flush=True)


@dataclass
class Opening:
    buffer: TextBuffer
    document: Document
    suggestion: Result | None = None


class Editor:
    """What the runner has opened and asked for in one session."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._openings: dict[int, Opening] = {}
        self._completions: dict[int, Completion] = {}
        self._results: dict[int, Result] = {}

    def open(self, command: pb.OpenDocument) -> None:
        def suggested(result: Result) -> None:
            self._openings[command.document].suggestion = result
            edits = [text_pb2.Edit(**edit._asdict()) for edit in result.edits]
            report(Report(suggested=pb.Suggested(document=command.document, edits=edits)))

        buffer = TextBuffer(command.text)
        self._openings[command.document] = Opening(buffer, self.client.open(command.uri, buffer, suggested))

    def edit(self, command: pb.EditDocument) -> None:
        opening = self._openings[command.document]
        edits = [Edit(command.edit.start, command.edit.end, command.edit.text)]
        opening.buffer.apply(edits)
        if not command.silent:
            opening.document.changed(edits)

    def close(self, command: pb.CloseDocument) -> None:
        self._openings[command.document].document.close()

    def complete(self, command: pb.Complete) -> None:
        def shown(text: str) -> None:
            report(Report(shown=pb.Shown(request=command.request, text=text)))

        def settled(outcome: Outcome) -> None:
            if isinstance(outcome, Result):
                self._results[command.request] = outcome
                kind, text = pb.OUTCOME_RESULT, outcome.edits[0].text
            else:
                kind, text = (pb.OUTCOME_ERROR, str(outcome)) if outcome else (pb.OUTCOME_NOTHING, "")
            report(Report(settled=pb.Settled(request=command.request, outcome=kind, text=text)))

        document = self._openings[command.document].document
        self._completions[command.request] = self.client.complete(document, command.offset, settled, shown)

    def cancel(self, command: pb.Cancel) -> None:
        self._completions[command.request].cancel()

    def accept(self, command: pb.Accept) -> str:
        opening = self._openings[command.document]
        if result := self._results[command.request] if command.request else opening.suggestion:
            opening.document.accept(result)
        return opening.buffer.read()


class Adapter:
    def __init__(self) -> None:
        self._editor: Editor | None = None

    async def carry_out(self, command: Command) -> str | None:
        match command.WhichOneof("verb"):
            case "sync":
                pass  # every report is printed as it falls due
            case "connect":
                wish = command.connect
                endpoint = Endpoint(wish.url, lambda: wish.token, ca=wish.ca, proxy=wish.proxy)
                self._editor = Editor(await Client.connect(endpoint, [wish.carrier] if wish.carrier else CARRIERS))
            case "disconnect":
                if self._editor:
                    await self._editor.client.close()
                self._editor = None
            case "open" | "edit" | "close" | "complete" | "cancel" | "accept" as verb if self._editor:
                text: str | None = getattr(self._editor, verb)(getattr(command, verb))
                return text
            case _:
                raise ValueError("the command is unknown, or needs a session")
        return None


async def main() -> None:
    exchanges = ["document", "completion", "suggestion", "surrogates"]
    report(Report(hello=Hello(name="Python example", role=ROLE_CLIENT, carriers=CARRIERS, exchanges=exchanges)))
    adapter = Adapter()
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        command = json_format.Parse(line, Command(), ignore_unknown_fields=True)
        try:
            done = Done(id=command.id, text=await adapter.carry_out(command))
        except Exception as error:
            done = Done(id=command.id, error=repr(error))
        report(Report(done=done))


if __name__ == "__main__":
    asyncio.run(main())
