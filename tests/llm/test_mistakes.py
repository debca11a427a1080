import functools
from typing import TYPE_CHECKING

import pydantic
import pytest

from relay_actors import InvalidSchema
from relay_actors.llm import Conversation, function_tool
from tests.llm.support import Script, calls, use

if TYPE_CHECKING:
    from sqlite3 import Connection, Row


class Lead(pydantic.BaseModel):
    company: str


async def find(lead: "Lead", db: "Connection") -> "Row":
    return lead.company


@pytest.mark.parametrize("content", [{"company": "Acme"}, Lead(company="Acme"), b"Acme", ["Score", {"id": 7}], 7])
def test_content_that_a_model_cannot_be_sent_is_refused(content):
    with pytest.raises(TypeError, match="content must be a string"):
        Conversation(Script()).conversate(content)


def test_a_history_in_a_providers_own_form_is_refused():
    with pytest.raises(TypeError, match="history must hold Messages"):
        Conversation(Script(), history=[{"role": "user", "content": "Hello"}])


@pytest.mark.parametrize(("name", "value"), [("max_steps", None), ("retries", None), ("max_continuations", 1.5)])
def test_a_count_must_be_a_whole_number(name, value):
    with pytest.raises(ValueError, match=f"{name} must be a whole number"):
        Conversation(Script(), **{name: value})


async def test_a_validator_that_answers_yes_or_no_is_told_what_to_return():
    chat = Conversation(Script(calls("final_answer", {"company": "Acme"})))
    with pytest.raises(TypeError, match="must return its objections"):
        await chat.structured(Lead, "Who?", validators=[lambda lead: lead.company != "Acme"])


async def test_only_the_types_of_the_models_arguments_need_exist_at_run_time():
    result, _, _ = await use([functools.partial(find, db=None)], "find", {"lead": {"company": "Acme"}})
    assert result.value == "Acme"


def test_an_argument_whose_type_does_not_exist_is_named():
    with pytest.raises(InvalidSchema, match=r"cannot read the annotation .* of .*find: name"):
        function_tool(find)


async def test_a_class_as_a_tool_has_its_arguments_checked():
    result, spec, _ = await use([Lead], "Lead", {"company": "Acme"})
    assert (result.value, spec.parameters["properties"]) == ({"company": "Acme"}, {"company": {"type": "string"}})
