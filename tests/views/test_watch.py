"""The live turn in a real kernel, with the test in the page's place."""

import json

from dline_jupyter.messages import RECORD_TYPE, WIDGET_TYPE
from tests.kernels import kernel, shared_kernel
from tests.scripted import Gate, call

__all__ = ["kernel", "shared_kernel"]

LEFT_OVER = (
    "[len(__import__('ipywidgets').widgets.widget._instances), len(get_ipython().kernel.comm_manager.comms), "
    "[t.name for t in __import__('threading').enumerate() if t.name == 'dline-painter']]"
)


class Page:
    def __init__(self, kernel, run):
        self.kernel, self.run, self.number = kernel, run, 0
        kernel.until(lambda: run.outputs)
        self.comm = run.outputs[0]["data"][WIDGET_TYPE]["model_id"]
        self.click("ready")

    def click(self, name, value=""):
        self.number += 1
        content = {"name": name, "value": value, "page": "test", "number": self.number}
        return self.kernel.send(self.comm, {"method": "custom", "content": content})

    def question(self, after=0):
        """The number of the next question to be shown."""

        def latest():
            found = self.run.everything.split("allow-for-kernel ")[1:]
            return int(found[-1].partition("\\")[0]) if found else 0

        self.kernel.until(lambda: latest() > after)
        return latest()


def test_widget_is_replaced_and_nothing_is_left_open(kernel, provider):
    before = kernel.value(LEFT_OVER)
    provider.say("The whole answer.", gate=(gate := Gate()))
    page = Page(kernel, run := kernel.start("%dline hello"))
    page.click("status")
    kernel.until(lambda: "data-guest=" in run.everything)
    gate.open()
    (output,) = kernel.finish(run).outputs
    assert set(output["data"]) == {"text/html", "text/markdown", "text/plain", RECORD_TYPE}
    assert all("The whole answer." in str(form) for form in output["data"].values())
    assert kernel.value(LEFT_OVER) == before


def test_late_click_prints_nothing(kernel, provider):
    provider.say("The whole answer.", gate=(gate := Gate()))
    page = Page(kernel, run := kernel.start("%dline hello"))
    gate.open()
    kernel.finish(run)
    assert not kernel.finish(page.click("stop")).outputs
    assert kernel.value("1 + 1") == 2


def test_click_answers_only_the_question_that_it_belongs_to(kernel, provider):
    provider.script(call("python", code="first = 1"), call("python", code="second = 2"))
    page = Page(kernel, run := kernel.start("%dline go"))
    first = page.question()
    page.click(f"allow {first}")
    second = page.question(after=first)
    page.click(f"allow {first}")
    page.click(f"deny {second}", "Not that one.")
    kernel.finish(run)
    assert kernel.value("['first' in globals(), 'second' in globals()]") == [True, False]
    assert "Not that one." in provider.requests[-1].last.text


def test_without_a_handshake_the_answer_is_typed(kernel, provider):
    provider.call("python", code="x = 1")
    assert kernel.ok("%dline go", answers=["y"]).prompts
    assert kernel.value("x") == 1


def test_headless_run_opens_no_widget(kernel, provider):
    provider.say("Slowly.", delay=1.5)
    run = kernel.ok("%dline hello", stdin=False)
    assert "jupyter.widget" not in run.everything
    assert "Slowly." in run.text


def test_fast_deltas_make_few_messages_and_a_whole_answer(kernel, provider):
    answer = " ".join(f"w{n}" for n in range(5_000))
    provider.say(answer, deltas=20_000)
    kernel.ok("%dline /config max_output_tokens=50000")
    run = kernel.ok("%dline hello")
    assert answer in run.text
    assert len(run.messages) < 1_000
    assert len(json.dumps([message["content"] for message in run.messages])) < 50_000 + 8 * len(answer)
