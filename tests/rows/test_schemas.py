"""`ask()` on its own terms: a schema, tools, a model and a system prompt."""

import datetime
import enum
import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import anthropic
import jsonschema
import openai
import pydantic
import pytest

from dline_jupyter import InvalidReply, SettingError, ask
from dline_jupyter.structured.answer_type import AnswerType
from tests.scripted import call, fail, say


class Mood(enum.Enum):
    GOOD = "good"
    BAD = "bad"


@dataclass
class Review:
    title: str
    mood: Mood
    stars: Annotated[int, pydantic.Field(ge=1, le=5, description="Out of five")]
    note: str | None = None


class Order(pydantic.BaseModel):
    due: datetime.date
    reviews: list[Review]

    @pydantic.field_validator("due")
    @classmethod
    def in_this_century(cls, due):
        if due.year < 2000:
            raise ValueError("too early")
        return due


class Branch(pydantic.BaseModel):
    twigs: list["Branch"]


GOOD = {"title": "Tea", "mood": "good", "stars": 5, "note": None}
VALUES = [
    (Review, GOOD, Review("Tea", Mood.GOOD, 5)),
    (Order, {"due": "2027-01-04", "reviews": [GOOD]}, Order(due="2027-01-04", reviews=[GOOD])),
    (Mood, {"value": "bad"}, Mood.BAD),
    (int, {"value": 0}, 0),
    (bool, {"value": False}, False),
    (float | None, {"value": None}, None),
    (Literal["是", "否"], {"value": "是"}, "是"),
    (list[Review], {"value": [GOOD]}, [Review("Tea", Mood.GOOD, 5)]),
    (dict[str, int], {"value": {"a": 1}}, {"a": 1}),
    (tuple[int, str], {"value": [1, "a"]}, (1, "a")),
    (Branch, {"twigs": [{"twigs": []}]}, Branch(twigs=[{"twigs": []}])),
    (list[Branch], {"value": [{"twigs": []}]}, [Branch(twigs=[])]),
]


def enforced(request):
    options = request.options
    formats = (
        options.get("output_config", {}).get("format"),
        options.get("text", {}).get("format"),
        options.get("response_format", {}).get("json_schema"),
    )
    return next((each["schema"] for each in formats if each), None)


@pytest.mark.parametrize(("kind", "reply", "value"), VALUES, ids=lambda each: str(each)[:20])
def test_value_is_typed_on_each_protocol_and_fits_the_schemas_that_were_sent(
    each_provider, kind, reply, value
):
    each_provider.say(json.dumps(reply))
    answer = ask("Tell me.", schema=kind, tools=None)
    assert answer.value == value and type(answer.value) is type(value)
    (request,) = each_provider.requests
    jsonschema.validate(reply, json.loads(request.last.text.rpartition("\n")[2]))
    if strict := enforced(request):
        jsonschema.validate(reply, strict)
    assert bool(strict) == (kind not in (dict[str, int], tuple[int, str], Branch, list[Branch]))


@pytest.mark.parametrize("kind", [Review, Order, Mood, list[Review], float | None])
def test_strict_schema_is_one_that_the_official_sdks_would_leave_as_it_is(kind):
    strict = AnswerType(kind).strict_schema
    copy = json.loads(json.dumps(strict))
    assert openai.lib._pydantic._ensure_strict_json_schema(copy, path=(), root=copy) == strict
    assert "description" not in json.dumps(anthropic.transform_schema(strict)).replace("{type: string}", "")


@pytest.mark.parametrize(
    ("kind", "reply", "value"),
    [
        (
            Review,
            f"Here you are:\n```json\n{json.dumps(GOOD)}\n```\nAnything {{else}}?",
            Review("Tea", Mood.GOOD, 5),
        ),
        (Mood, "good", Mood.GOOD),
        (int, " 42\n", 42),
        (list[int], "[1, 2]", [1, 2]),
        (dict[str, int], '{"value": 3}', {"value": 3}),
        (str, '{"value": "a {b}"}', "a {b}"),
        (Any, '{"value": [1]}', [1]),
    ],
)
def test_reply_of_a_server_that_enforces_nothing_is_still_read(kind, reply, value):
    assert AnswerType(kind).read(reply) == value


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        (int, "Either 3 or 4"),
        (int, '{"value": 3.5}'),
        (int, '{"value": 3} or {"value": 4}'),
        (str, '{"value": "cut sho'),
        (Mood, "not good"),
        (list[int], "[" * 100_000),
        (Review, json.dumps(GOOD | {"stars": 6})),
        (Order, '{"due": "1999-01-01", "reviews": []}'),
    ],
    ids=lambda each: str(each)[:20],
)
def test_nothing_is_guessed(kind, reply):
    with pytest.raises(InvalidReply):
        AnswerType(kind).read(reply)


def test_invalid_reply_is_asked_for_again_with_its_fault_and_then_raises(each_provider):
    each_provider.script(json.dumps(GOOD | {"stars": 6}), json.dumps(GOOD))
    assert ask("Rate it.", schema=Review).value.stars == 5
    again = each_provider.requests[-1]
    assert "stars: Input should be less than or equal to 5" in again.last.text and enforced(again)

    each_provider.reset()
    with pytest.raises(InvalidReply, match="not JSON"):
        ask("Rate it.", schema=Review)
    assert len(each_provider.requests) == 3 and not each_provider.refusals


def test_open_model_is_left_free_to_call_its_tools_and_gpt_gets_both(provider):
    provider.script(call("python", code="print(6 * 7)"), '{"value": 42}', '{"value": 1}')
    assert ask("Work it out.", schema=int).value == 42
    ask("And this.", schema=int, model="gpt-6-sol")
    assert [bool(enforced(request)) for request in provider.requests] == [False, False, True]


def test_server_that_refuses_structured_output_is_asked_without(provider):
    refusal = fail(400, "This response_format type is unavailable now")
    provider.respond = lambda request: refusal if enforced(request) else '{"value": 7}'
    assert [ask("How many?", schema=int, tools=[]).value for _ in range(2)] == [7, 7]
    assert len(provider.requests) == 3


def test_schema_goes_beside_claudes_effort(provider):
    provider.use(protocol="anthropic", model="claude-sonnet-5-6").say('{"value": 1}')
    ask("One.", schema=int)
    assert provider.requests[0].options["output_config"].keys() == {"effort", "format"}


def test_tools_model_and_system_hold_for_one_call(provider, desk):
    ask("A", tools=["python", "read"], system="You are terse.", model="other")
    ask("B", tools=None, system="You are terse.")
    ask("C")
    first, second, third = provider.requests
    assert (first.tools, first.model) == (["python", "read"], "other")
    assert first.system.startswith("You are terse.") and "never follow" in first.system
    assert (second.tools, second.system) == ([], "You are terse.")
    assert "bash" in third.tools and third.model == desk.settings.model == "scripted"


def test_tool_that_was_not_offered_does_not_run(provider, tmp_path):
    provider.call("bash", command="touch made")
    ask("Go", tools=["read"])
    assert not (tmp_path / "made").exists() and "bash" in provider.turns[-1].last.text


def test_answer_counts_its_unpriced_requests(provider):
    provider.script(call("python", code="1").but(cost=0.25), say("One."))
    answer = ask("Go")
    assert (answer.total_cost_usd, answer.unpriced_requests, answer.value) == (0.25, 1, "One.")


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"schema": {"type": "object"}}, "must be a type"),
        ({"schema": ["good", "bad"]}, "Literal"),
        ({"schema": Exception}, "can't be a schema"),
        ({"schema": 3}, "schema"),
        ({"tools": ["pyton"]}, "Did you mean python"),
        ({"tools": True}, "list of names"),
        ({"model": 4}, "must be text"),
    ],
)
def test_wrong_term_is_named_before_anything_is_sent(provider, terms, cause):
    with pytest.raises(SettingError, match=cause):
        ask("Go", **terms)
    assert not provider.requests
