import dline_jupyter
from dline_jupyter.messages import WIDGET_TYPE
from tests.kernels import Kernel

HEAVY = {"anywidget", "httpx", "ipywidgets", "matplotlib", "msgspec", "tiktoken", "tomlkit"}
STATE = """[
    sorted(ip.magics_manager.magics["line"]), sorted(ip.magics_manager.magics["cell"]),
    len(ip.input_transformers_cleanup), len(ip.prefilter_manager.checkers), len(ip.Completer.custom_matchers),
    len(ip.configurables), {event: len(hooks) for event, hooks in ip.events.callbacks.items()},
]"""


def test_public_names():
    assert set(dline_jupyter.__all__) == {
        *("ask", "ask_each", "tool", "on", "requests", "simulate", "Answer"),
        *("DlineError", "SettingError", "ArchiveError", "CompactionError", "LimitReached", "Stopped"),
        *("ApprovalUnavailable", "ProviderError", "AuthenticationError", "TransientError", "ContextOverflow"),
        *("InvalidReply", "Event", "TurnStarted", "TextDelta", "ThinkingDelta", "Retracted", "Retrying"),
        *("Replied", "AnswerWithdrawn", "TurnFinished", "RowsProgress"),
        *("CallStarted", "CallOutput", "CallFinished", "TodoChanged", "Notice", "Preparing", "Metered"),
        *("CompactionStarted", "CompactionProgress", "SummaryDelta"),
        *("CompactionFinished", "CompactionFailed"),
    }
    assert all(getattr(dline_jupyter, name).__name__ == name for name in dline_jupyter.__all__)
    assert not hasattr(dline_jupyter, "Session")


def test_loading_is_silent_and_light(tmp_path, provider, home):
    with Kernel(tmp_path, load=False) as kernel:
        run = kernel.ok("import sys; before = set(sys.modules)\n%load_ext dline_jupyter")
        loaded = set(kernel.value("list(sys.modules.keys() - before)"))
    assert run.outputs == []
    assert not loaded & {*HEAVY, "dline_jupyter.session.session"}
    assert not list(home.iterdir())
    assert not provider.requests


def test_model_hears_of_a_failure_from_just_before_loading(kernel, provider):
    kernel.ok("%unload_ext dline_jupyter")
    kernel.run("1 / 0")
    while kernel.run("%load_ext dline_jupyter\n%dline why?").status == "aborted":
        pass
    assert "ZeroDivisionError" in provider.turns[0].last.text


def test_questions_in_the_cell_that_loads_dline_are_prompts(kernel, provider):
    kernel.ok("%unload_ext dline_jupyter\nx = 1")
    run = kernel.ok("%load_ext dline_jupyter\n%dline what is {x} or x?\n%dline and x??\nlen?")
    assert [turn.last.text.splitlines()[-1] for turn in provider.turns] == ["what is {x} or x?", "and x??"]
    assert len(run.reply["payload"]) == len(kernel.ok("x?").reply["payload"]) == 1
    assert len(provider.turns) == 2


def test_unloading_leaves_the_shell_as_it_was(kernel):
    kernel.ok(
        "%unload_ext dline_jupyter\nip = get_ipython()\nip.register_magic_function(len, magic_name='cost')"
    )
    before = kernel.value(STATE)
    kernel.ok("%load_ext dline_jupyter")
    kernel.ok("%dline hello")
    kernel.ok("%reload_ext dline_jupyter\n%unload_ext dline_jupyter")
    assert kernel.value(STATE) == before
    assert kernel.ok("%cost four").text == "4"
    kernel.ok("del ip.magics_manager.magics['line']['cost']")


def test_conversation_survives_a_reload(kernel, provider):
    kernel.ok("%dline apples")
    assert kernel.ok("%reload_ext dline_jupyter").outputs == []
    kernel.ok("%dline pears")
    assert len(provider.turns) == 2
    assert "apples" in provider.turns[1].text


def test_widgets_close_when_their_cell_runs_again_and_when_dline_is_unloaded(kernel):
    comms, panels = "len(get_ipython().kernel.comm_manager.comms)", "%autocompact\n%cost\n%dline"
    before = kernel.value(comms)
    kernel.ok(panels, cell="a")
    once = kernel.value(comms)
    run = kernel.ok(panels, cell="a")
    assert before < once == kernel.value(comms)
    assert [WIDGET_TYPE in output["data"] for output in run.outputs] == [True, True, False, True]
    kernel.ok("%unload_ext dline_jupyter")
    assert kernel.value(comms) == before
    assert [WIDGET_TYPE in output["data"] for output in run.outputs] == [False] * 4
    assert "Auto Compact" in run.text
