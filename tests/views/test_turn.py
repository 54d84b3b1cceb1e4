import io
import json
import re
import uuid

import pytest

from dline_jupyter import events as e
from dline_jupyter.host import Question
from dline_jupyter.messages import Call, Change, Display, Image, Message, Outcome, Task, Usage
from dline_jupyter.settings import Dline
from dline_jupyter.settings.schema import STATUS_ITEMS
from dline_jupyter.views.html.static import Static
from dline_jupyter.views.html.tags import Html, join
from dline_jupyter.views.turn import calls
from dline_jupyter.views.turn.state import TurnState
from dline_jupyter.views.turn.terminal import Terminal
from dline_jupyter.views.widgets.feed import Feed
from dline_jupyter.views.widgets.surface import Gesture, Surface
from tests.views.hostile import ATTACK, Page, assert_inert, assert_safe

SPEND = e.Spend(Usage(1_000, 3_000, 0, 250), 0.02, requests=1)
STARTED = e.TurnStarted("why?", "some-model", 1)
FINISHED = e.TurnFinished("", SPEND, 2.5)
REPLIED = e.Replied(Message("assistant"))
CONTINUES = e.Replied(Message("assistant"), continues=True)
RETRY = e.Retrying("Overloaded.", 1)


def told(*events, **settings):
    turn = TurnState(Dline())
    turn.settings.change(settings)
    for event in events:
        turn.apply(event)
    return turn


def embed(display):
    return Html(f"<div>output {display.key}</div>")


def live_text(turn):
    return Page(join(turn.live(embed))).text


def forms(turn):
    return list(turn.saved()[-1]._repr_mimebundle_().values())


def printed(*events):
    terminal = Terminal(Dline(), stream := io.StringIO())
    for event in events:
        terminal.apply(event)
    return stream.getvalue()


def called(tool, outcome, detail="", language="text", *, denied=False):
    call = Call("id", tool, "{}")
    return e.CallStarted(call, tool.title(), detail, language), e.CallFinished(
        call, outcome, "denied" if denied else "finished"
    )


def hostile_events():
    kinds = (
        "text/html",
        "text/markdown",
        "text/latex",
        "image/png",
        "image/svg+xml",
        "application/javascript",
    )
    outcomes = [
        Outcome(
            ATTACK,
            True,
            ATTACK,
            ATTACK,
            displays=tuple({kind: ATTACK, "text/plain": ATTACK} for kind in kinds),
        ),
        Outcome(images=(Image(ATTACK, "image/png", 1, 1), Image("AAAA", ATTACK, 1, 1))),
        Outcome(change=Change(ATTACK, ATTACK, 1, 1, "", "")),
    ]
    yield from (e.TurnStarted(ATTACK, ATTACK, 1), e.Preparing(ATTACK, 0.5), e.Retrying(ATTACK, 1))
    yield from (e.ThinkingDelta(ATTACK), e.TextDelta(ATTACK), REPLIED)
    for outcome in outcomes:
        for language in ("python", ATTACK):
            call = Call(ATTACK, "python", ATTACK)
            yield from (e.CallStarted(call, ATTACK, ATTACK, language), e.CallOutput(ATTACK, ATTACK))
            yield e.CallFinished(call, outcome)
    yield from (e.TodoChanged((Task(ATTACK),)), e.Notice(ATTACK), e.Notice(ATTACK, "warning"))
    yield from (e.CompactionStarted(9, True), e.SummaryDelta(ATTACK), e.CompactionFailed(ATTACK))
    yield from (e.CompactionFinished(ATTACK, 9, 1, SPEND, 1, ATTACK), e.Metered(1, 9, ATTACK, SPEND))
    yield from (e.NoteSent(ATTACK), e.TextDelta(ATTACK), e.FiguresUnfound((ATTACK, "1")))
    yield e.ChangesMade(ATTACK, ATTACK, 1)
    yield e.TurnFinished(ATTACK, SPEND, 1, error=ATTACK)


def test_markup_in_every_field_stays_text_at_every_moment():
    turn = told()
    for event in hostile_events():
        turn.apply(event)
        assert_inert(join(turn.live(embed), turn.footer.html()))
    assert_safe(turn.saved()[-1])
    assert_inert(calls.question(Question(ATTACK, ATTACK, ATTACK, ATTACK, ATTACK, ATTACK), 1))


def test_terminal_text_holds_no_escape():
    text = printed(*hostile_events(), e.TextDelta("\x1b"), e.TextDelta("[2J"))
    assert "<script>" in text
    assert not {"\x1b", "\x07", "\ud800"} & set(text)


def test_saved_turn_keeps_answer_code_output_and_diffs_but_not_thinking_or_other_results():
    turn = told(
        e.ThinkingDelta("PONDERING"),
        REPLIED,
        *called("python", Outcome("PRINTED\n"), "CODE", "python"),
        *called("read", Outcome("FILEBODY"), "a.txt"),
        *called("bash", Outcome("SHELLBODY"), "COMMAND", "bash"),
        *called("edit", Outcome(change=Change("a.txt", "-OLD\n+NEW\n", 1, 1, "", "")), "", "diff"),
        e.TextDelta("ANSWER"),
    )
    kept, private = ("ANSWER", "CODE", "PRINTED", "COMMAND", "+NEW"), ("PONDERING", "FILEBODY", "SHELLBODY")
    assert all(word in live_text(turn) for word in kept + private)
    for form in forms(turn):
        assert all(word in form for word in kept)
        assert not any(word in form for word in private)


def test_outputs_stand_in_their_order_among_the_text_live_and_saved():
    table = Display(1, {"text/html": "<table>"}, printed="before\n")
    plot = Display(2, {"text/plain": "<Figure>", "image/png": "AAAA\n"}, printed="between\n")
    started, finished = called("python", Outcome("…", stderr="warned", tail="after\n"), "x", "python")
    turn = told(started, e.CallDisplayed("id", (table, plot)), finished, e.TextDelta("ANSWER"))
    assert re.search(r"(?s)before.*output 1.*between.*after.*warned.*ANSWER", live_text(turn))
    saved = [each.bundle if isinstance(each, Display) else each.text for each in turn.saved()]
    assert list(filter(None, saved)) == [
        "✓ Python\nx\nbefore",
        table.bundle,
        {"text/plain": "between"},
        plot.bundle,
        {"text/plain": "after"},
        "warned\n\nANSWER",
    ]


def test_long_text_is_saved_once_and_a_turns_text_is_bounded():
    one = json.dumps(saved_bundles(told(*called("python", Outcome("item " * 1_000 + "."), "x", "python"))))
    assert one.count("item ") == 1_000
    calls = [
        event for _ in range(200) for event in called("python", Outcome("item " * 20_000), "x", "python")
    ]
    assert json.dumps(saved_bundles(told(*calls))).count("item ") * len("item ") < 500_000


def saved_bundles(turn):
    return [each.bundle if isinstance(each, Display) else each._repr_mimebundle_() for each in turn.saved()]


def test_failed_commands_output_and_a_denials_reason_are_saved():
    failed = called("bash", Outcome(stderr="NO SUCH FILE", is_error=True, status="Exit code 2"), "ls", "bash")
    denied = called("python", Outcome("Their reason: TOO SLOW", True), "x", "python", denied=True)
    assert all("NO SUCH FILE" in form and "TOO SLOW" in form for form in forms(told(*failed, *denied)))


def test_unfound_figure_is_marked_in_the_answer_and_named_below_it():
    turn = told(e.TextDelta("Sales were 4,812, or 14,812 with tax."), REPLIED, e.FiguresUnfound(("4,812",)))
    assert str(turn.saved()[-1].html).count('title="Not found in any output"') == 1
    assert all("Not found in any output: 4,812" in form for form in forms(turn))


@pytest.mark.parametrize(
    ("outcome", "denied", "offered"),
    [(Outcome(), False, True), (Outcome(is_error=True), False, False), (Outcome(), True, False)],
)
def test_only_code_that_ran_is_offered_as_a_cell(outcome, denied, offered):
    turn = told(*called("python", outcome, "x", "python", denied=denied))
    assert bool(Page(turn.saved()[-1].html).having("dline-ran")) == offered


def test_running_call_shows_only_its_latest_output():
    started, _ = called("bash", Outcome(), "yes", "bash")
    text = live_text(told(started, *(e.CallOutput("id", f"line {n}\n") for n in range(1_000))))
    assert "line 999" in text
    assert "line 900" not in text


def test_question_takes_the_place_of_its_card():
    turn = told(called("python", Outcome(), "CODE", "python")[0])
    question = Question("id", "python", "Python", "CODE", "python")
    assert Page(join(turn.live(embed, (question, calls.question(question, 1))))).text.count("CODE") == 1


def test_retry_voids_only_the_failed_attempt():
    events = [e.TextDelta("one "), CONTINUES, e.TextDelta("tw"), RETRY]
    assert "Overloaded. Trying again" in live_text(told(*events))
    turn = told(*events, e.TextDelta("two"), REPLIED)
    assert live_text(turn).strip() == turn.saved()[-1].text == "one two"


def test_terminal_prints_no_text_twice_after_a_retry():
    text = printed(e.TextDelta("one tw"), RETRY, e.TextDelta("one"), e.TextDelta(" two three"), REPLIED)
    assert text == "one tw\n[Overloaded. Trying again in 1.0s…]\no three\n"


def test_terminal_says_when_a_retry_answers_differently():
    text = printed(e.TextDelta("one tw"), RETRY, e.TextDelta("one"), e.TextDelta(" more"), REPLIED)
    assert text.endswith("[The answer starts again.]\none more\n")


def test_only_the_latest_todo_list_shows():
    turn = told(
        e.TodoChanged((Task("a"), Task("b"))), e.TodoChanged((Task("a", "done"), Task("b", "active")))
    )
    for form in forms(turn):
        assert "1 / 2 done" in form
        assert "0 / 2" not in form


def test_summary_card_shows_progress_and_then_its_checkpoint():
    turn = told(e.CompactionStarted(90_000, False), e.SummaryDelta("void"))
    turn.apply(e.CompactionProgress("pass", 2, reused=True))
    turn.apply(e.SummaryDelta("So far"))
    assert all(text in live_text(turn) for text in ("Summary", "Pass 2 · reused", "So far", "Cancel"))
    assert "void" not in live_text(turn)
    turn.apply(e.CompactionFinished("All of it.", 90_000, 4_000, SPEND, 3, "abc"))
    page = Page(turn.saved()[-1].html)
    assert "⎿ Compacted (ctrl+o to see full summary)✻ Conversation compactedAll of it." in page.text
    assert all(text in page.text for text in ("90,000 → 4,000", "$0.0200 est.", "Compaction checkpoint 3"))
    assert page.having("dline-conversation-abc")[0]["title"] == "/restore 3"


@pytest.mark.parametrize(
    ("items", "footer"),
    [
        (",".join(STATUS_ITEMS), "some-model · medium effort · 4K in, 250 out · 75% cached · context 5% · "),
        ("time,model", "2.5s · some-model · "),
        ("", ""),
    ],
)
def test_footer_follows_the_status_line_and_always_warns(items, footer):
    turn = told(
        STARTED, e.Metered(5_000, 100_000, "9% until auto-compact", SPEND), FINISHED, status_line=items
    )
    assert turn.saved()[-1].text.startswith(footer)
    assert all("9% until auto-compact" in form for form in forms(turn))


def test_replayed_turn_is_marked():
    turn = told(STARTED, e.TurnFinished("", e.Spend(), 0, replayed=True))
    assert all("replayed" in form and "no cost" in form for form in forms(turn))


def test_chosen_theme_brings_its_own_background():
    assert "background-color:#17191c" in told(STARTED, theme="dark").saved()[-1].html
    assert "background-color:#" not in told(STARTED).saved()[-1].html


class Copy:
    """What a page makes of a feed's messages."""

    def __init__(self):
        self.parts, self.bytes = {}, 0

    def receive(self, message):
        self.bytes += len(json.dumps(message))
        for index, kept, rest in message.get("edits", ()):
            start = self.parts.get(index, "").encode("utf-16-le")[: 2 * kept]
            self.parts[index] = start.decode("utf-16-le") + rest


@pytest.fixture
def feed():
    heard = []
    feed = Feed(Html(), heard.append, lambda: Static(""), uuid.uuid4().hex)
    feed.heard, feed.copy = heard, Copy()
    feed.send = feed.copy.receive
    yield feed
    feed.close()


@pytest.mark.parametrize("greeted", [True, False])
@pytest.mark.parametrize(
    ("opening", "delta"),
    [("", "wor😀 "), ("", "**A** paragraph.\n\n"), ("```python\n", "x = f(1)\n"), ("", "- item\n")],
    ids=["paragraph", "paragraphs", "code", "list"],
)
def test_page_is_sent_little_more_than_it_ends_up_showing(feed, opening, delta, greeted):
    if greeted:
        feed.receive({"name": "ready"})
    turn = told(e.TextDelta(opening))
    for _ in range(40):
        turn.apply(e.TextDelta(delta * 20))
        feed.patch(turn.live(embed))
    assert list(feed.copy.parts.values()) == turn.live(embed)
    assert feed.copy.bytes < 4 * len(json.dumps(turn.live(embed)))


def test_message_that_arrives_twice_acts_once(feed):
    click = {"name": "send", "value": "hi", "page": "a", "number": 1}
    for message in (click, click, click | {"page": "b"}):
        feed.receive(message)
    assert feed.heard == [Gesture("send", "hi")] * 2


def test_guest_gets_its_own_clicks_and_is_closed_with_its_host(feed):
    heard = []
    feed.host(guest := Surface(Html(), heard.append, lambda: Static("")))
    layout = guest.layout
    feed.receive({"name": "tab", "guest": guest.model_id})
    feed.close()
    assert (heard, feed.heard) == ([Gesture("tab")], [])
    assert guest.comm is layout.comm is None
