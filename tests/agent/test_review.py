"""An answer with a figure that is in no output goes back to the model, once."""

from dline_jupyter.events import AnswerWithdrawn, FiguresUnfound
from dline_jupyter.views.turn.state import TurnState
from tests.replay.pages import Page
from tests.scripted import call

TOTAL = call("python", code="print(12473 + 3 / 100)")


def test_miscopied_figure_is_corrected_and_the_user_sees_only_the_second_answer(each_provider, desk):
    each_provider.script(TOTAL, "It is 124,733.03.", "It is 12,473.03.")
    desk.listeners.append((view := TurnState(desk.settings)).apply)
    assert desk.ask("Total?").text == "It is 12,473.03."
    assert "124,733.03" in each_provider.turns[-1].last.text and not each_provider.refusals
    assert len(desk.seen(AnswerWithdrawn)) == 1 and not desk.seen(FiguresUnfound)
    shown = "".join(getattr(output, "text", "") for output in view.saved())
    assert "It is 12,473.03." in shown and "It is 124,733.03" not in shown
    assert desk.report.exchanges()[0].answer == "It is 12,473.03."


def test_figure_that_the_model_insists_on_is_marked(provider, desk):
    provider.script(TOTAL, "It is 124,733.03.", "It is 124,733.03.")
    desk.ask("Total?")
    assert len(provider.turns) == 3 and desk.seen(FiguresUnfound) == [FiguresUnfound(("124,733.03",))]


def test_figure_that_follows_a_failed_call_is_answered_with_a_request_to_mend_the_code(provider, desk):
    provider.script(call("python", code="print(total)"), "It is 0.0012.", TOTAL, "It is 12,473.03.")
    assert desk.ask("Total?").text == "It is 12,473.03."
    assert "Your last call failed" in provider.turns[2].last.text


def test_no_correction_is_asked_of_a_turn_without_code_or_for_a_figure_of_its_own_code(provider, desk):
    provider.script("Everest is 8,849 m.", call("python", code="print(3 > 0.375)"), "It is above 0.375.")
    desk.ask("How high?")
    desk.ask("And this?")
    assert len(provider.turns) == 3 and not desk.seen(AnswerWithdrawn)


def test_replay_shows_only_the_corrected_answer(provider, start, tmp_path):
    page = Page(start, tmp_path / "a.ipynb", "Total?").restart()
    provider.script(TOTAL, "It is 124,733.03.", "It is 12,473.03.")
    page.run_all().save()
    assert "It is 124,733.03" not in (tmp_path / "a.ipynb").read_text("utf-8")
    page.restart().run_all()
    assert page.states == ["current"] and len(provider.turns) == 3
