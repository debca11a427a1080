"""Gets one logical reply from the model, in as many requests as the output limit makes it take."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Literal, Self

from msgspec.structs import replace

from relay_actors.llm.adapters.protocol import Piece, Request
from relay_actors.llm.messages import Message, Text, user
from relay_actors.llm.prompts import fill
from relay_actors.llm.replies.assembly import Assembly
from relay_actors.llm.replies.draft import Draft
from relay_actors.llm.replies.entries import CallAttempt, Prose
from relay_actors.llm.replies.model import Model
from relay_actors.llm.replies.splices import Prefill, Remainder
from relay_actors.llm.replies.text_calls import as_text
from relay_actors.llm.tools.tool import Offer

Ending = Literal["stop", "pause", "refusal", "hopeless", "ceiling"]
_Finish = Ending | Literal["length"]

_TRIES_AT_ONE_CUT = 2  # A model that only starts over would use up every continuation on the same request.


class Writer:
    """Fills a draft from a request and its continuations.

    `expected` names the tool whose arguments the text is taken for, if the reply has no call.
    """

    def __init__(
        self,
        model: Model,
        id: str,
        source: Literal["answer", "describe", "feedback"],
        request: Request,
        offers: Mapping[str, Offer],
        expected: str | None,
    ) -> None:
        self._model, self._settings, self._source, self._expected = model, model.settings, source, expected
        textual = self._settings.tool_mode == "text"
        # Some providers refuse calls in the history of a request that offers no tools.
        flatten = textual or (not request.tools and any(message.calls for message in request.messages))
        self._request = as_text(request, self._settings.prompts) if flatten else request
        bare = request.tool_name if textual else None
        self._assembly = Assembly(partial(Draft, id, offers, tagged=textual and bool(offers), bare=bare))
        self.ending: Ending | None = None

    @property
    def draft(self) -> Draft:
        return self._assembly.draft

    async def write(self) -> None:
        try:
            ending = await self._gather()
            await self._conclude(ending)
            self.ending = ending
        except Exception as error:
            self.draft.close(error)
            raise
        finally:
            self.draft.close()

    def begin(self, strict: bool) -> None:
        self._assembly.begin(strict)

    def take(self, piece: Piece) -> None:
        self._assembly.take(piece)

    def copy(self) -> Self:
        twin = copy(self)
        twin._assembly = self._assembly.copy()
        return twin

    @property
    def hopeless(self) -> bool:
        # A short value is let finish: then the model hears of all its errors, and the provider reports the usage.
        call, patience = self.draft.last, self._settings.patience
        if patience is None or not isinstance(call, CallAttempt) or call.written_past_hope is None:
            return False
        return call.written_past_hope >= patience

    async def announce(self, live: bool) -> None:
        deltas, self.draft.deltas = self.draft.deltas, []
        if live and self._source != "feedback":
            for prose, delta in deltas:
                await self._model.emit(
                    "text.delta" if prose.type == "text" else "reasoning.delta", prose.id, delta=delta
                )

    async def _gather(self) -> Ending:
        draft = self.draft
        finish: _Finish = (await self._model.ask(draft.id, self._source, self._request, self)).finish
        if self._expected and not draft.calls and finish not in ("refusal", "pause"):
            self._assembly.adopt_text(self._expected)
            await self.announce(live=True)
        lengths: list[int] = []  # Of the text, before each continuation.
        while finish == "length":
            if (cut := self._assembly.reopen()) is None:
                # A last call that is whole or beyond hope gets its verdict; reasoning cannot be continued.
                return "hopeless" if draft.calls else "ceiling"
            written, unfinished = cut
            if len(lengths) == self._settings.max_continuations or lengths.count(len(written)) == _TRIES_AT_ONE_CUT:
                return "ceiling"
            lengths.append(len(written))
            finish = await self._continue(f"{draft.id}+{len(lengths)}", written, unfinished)
        return finish

    async def _continue(self, id: str, written: str, unfinished: str) -> _Finish:
        assembly = self._assembly
        prefill = self._settings.continuation == "prefill" and self._settings.adapter.prefill
        splice = assembly.splice(Prefill, written) if prefill else assembly.splice(Remainder, unfinished)
        if isinstance(splice, Prefill):
            added = [Message("assistant", (Text(splice.text),))]
        else:
            ask = fill(self._settings.prompts.remainder, anchor=splice.anchor)
            added = [Message("assistant", (Text(written),)), user(ask)]
        request = replace(self._request, messages=(*self._request.messages, *added))
        if assembly.continuing_call:
            request = replace(request, tool_choice="none", tool_name=None)
        await self._model.emit("model.continued", id, strategy=type(splice).__name__.lower(), characters=len(written))
        finish = (await self._model.ask(id, "continuation", request, self)).finish
        if assembly.continuing_call and not splice.joined and finish != "refusal":
            return "length"  # To guess where this text belongs could corrupt the value, so it is asked for again.
        assembly.release_prose()
        await self.announce(live=True)
        return finish

    async def _conclude(self, ending: Ending) -> None:
        draft = self.draft
        draft.flush()
        await self.announce(live=True)
        for entry in draft.opened.items:  # With text that was taken for a call: its deltas went out, and need an end.
            if isinstance(entry, Prose) and entry.type == "text" and self._source != "feedback":
                await self._model.emit("text.completed", entry.id, text=entry.text, purpose=self._source)
            elif isinstance(entry, CallAttempt):
                entry.cut_off |= ending in ("ceiling", "hopeless") and entry is draft.last
                if ending == "ceiling" and entry is draft.last:
                    entry.give_up()
                if ending == "refusal":
                    entry.refuse()
                else:
                    await entry.judge(draft.offers, blank_is_empty=not (entry.cut_off or draft.bare))
                await self._model.emit(
                    "tool.validated",
                    entry.id,
                    name=entry.name,
                    issues=[str(issue) for issue in entry.issues],
                    repairs=[str(repair) for repair in entry.parsed.repairs] if entry.parsed else [],
                )
