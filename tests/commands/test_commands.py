import json
import tomllib

import pytest

from dline_jupyter.commands.table import BY_NAME, COMMANDS
from tests.checkups import obliging

LONG = "Many words about the data. " * 200


def sent(provider):
    return provider.turns[-1].text


def setting(kernel, name):
    return kernel.value(f"get_ipython().run_line_magic('config', 'Dline.{name}')")


@pytest.mark.parametrize(
    "name", sorted(BY_NAME.keys() - {"export", "freeze", "delete", "remember", "doctor"})
)
def test_every_command_runs_alone_after_a_turn(kernel, provider, name):
    provider.say(LONG)
    kernel.ok("%dline hello")
    assert kernel.ok(f"/{name}").text.strip()


def test_every_command_is_polite_before_the_first_turn(kernel):
    kernel.ok("/config context_window=0")
    for name in BY_NAME:
        run = kernel.run(f"%dline /{name}", answers=["n"])
        kernel.settle()
        assert run.text.strip() or run.reply["ename"] == "SettingError", (name, run.error)


def test_doctor_sends_nothing_until_its_cost_is_agreed_to(kernel, provider):
    provider.respond = obliging
    assert "Nothing was sent" in kernel.ok("/doctor", answers=["n"]).text
    assert "--yes" in kernel.run("/doctor", stdin=False).error and not provider.requests
    assert "Nothing failed" in kernel.ok("/doctor --yes", stdin=False).text


def test_status_of_a_clouds_model_has_a_window_a_trigger_and_a_price(kernel):
    kernel.ok("import os; os.environ['AWS_REGION'] = 'eu-west-1'")
    kernel.ok("/config base_url='' protocol='' context_window=0 model=anthropic.claude-sonnet-5-6")
    text = kernel.ok("/status").text
    kernel.ok("del os.environ['AWS_REGION']")
    assert all(words in text for words in ("200,000 tokens", "167,000 tokens", "per million tokens"))


def test_command_runs_in_each_form(kernel):
    forms = ("%dline /context json", "%%dline\n/context json", "/context json", "%context json")
    [printed] = {kernel.ok(form).stdout for form in forms}
    assert json.loads(printed)["window"] == 200_000


def test_help_lists_every_command(kernel):
    text = kernel.ok("/help").text
    assert all(f"/{command.name}" in text for command in COMMANDS)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("/compcat", "There is no command /compcat. Did you mean /compact?"),
        ("%dline /modle x", "Did you mean /model?"),
        ("%dline /frobnicate", "Choose from: /compact"),
        ("%context yaml", "Usage: /context [json]"),
        ("/clear everything", "Usage: /clear"),
        ("/restore two", "N must be a whole number"),
        ("/rewind 1 --sumarize", "Did you mean --summarize?"),
        ("/export", "Name the file"),
        ("/code", "no turn yet"),
        ("%autocompact --point", "--point needs a value"),
        ("%autocompact 98%", "from 1 to 97"),
        ("%autocompact --min-reserve -1", "Reserve values must be whole numbers from 0 to 2147483."),
        ("%autocompact 50% --min-reserve 31", "Minimum reserve cannot exceed maximum reserve."),
        ("/config efort=low", "Did you mean effort?"),
        ("/config theme=dark effort=hihg", "Did you mean high?"),
        ("/config api_key=sk-0123456789", "A key is never a setting"),
        ("/config editor_mode=vi", "terminal IPython"),
    ],
)
def test_mistake_gets_a_short_message_and_changes_nothing(kernel, provider, code, message):
    error = kernel.fails(code)
    assert message in error
    assert "\n" not in error
    assert "nothing to save" in kernel.ok("/config --save").text
    assert not provider.requests


@pytest.mark.parametrize(
    ("arguments", "trigger"),
    [
        ("default", 167_000),
        ("80%", 160_000),
        ("reserve", 188_500),
        ("--point 50", 164_500),
        ("--max-context=128", 95_000),
        ("off", None),
    ],
)
def test_autocompact_moves_the_trigger(kernel, arguments, trigger):
    assert (f"{trigger:,}" if trigger else "off") in kernel.ok(f"%autocompact {arguments}").text
    assert json.loads(kernel.ok("%context json").stdout)["trigger"] == trigger


def test_commands_and_config_magic_stay_in_step(kernel):
    kernel.ok("/config theme = dark status_line=model, cost max-steps='7'")
    assert [setting(kernel, name) for name in ("theme", "status_line", "max_steps")] == [
        "dark",
        "model,cost",
        7,
    ]
    kernel.ok("%config Dline.effort = 'low'")
    assert "effort = low" in kernel.ok("/config effort").text


def test_wrong_config_magic_is_reported_and_spoils_nothing(kernel):
    assert "Did you mean high?" in kernel.run("%config Dline.effort = 'hihg'").text
    kernel.ok("%reload_ext dline_jupyter")
    assert "medium" in kernel.ok("/effort").text


def test_only_save_writes_the_file(kernel, home):
    kernel.ok("/config theme=dark")
    assert not (home / "config.toml").exists()
    kernel.ok("/effort low --save")
    assert tomllib.loads((home / "config.toml").read_text()) == {"effort": "low"}
    kernel.ok("/config --save")
    assert tomllib.loads((home / "config.toml").read_text()) == {"effort": "low", "theme": "dark"}


def test_config_magic_overrides_a_wrong_variable(kernel):
    kernel.ok("import os; os.environ['DLINE_EFFORT'] = 'enormous'")
    assert "DLINE_" in kernel.fails("/status")
    kernel.ok("%config Dline.effort = 'low'")
    kernel.ok("/status")


def test_model_that_cannot_work_is_not_chosen(kernel):
    kernel.ok("/config base_url=")
    before = setting(kernel, "model")
    assert "Did you mean anthropic?" in kernel.fails("/model x --provider antropic")
    assert (setting(kernel, "model"), setting(kernel, "provider")) == (before, "")


def test_conversation_carries_over_to_another_model(kernel, provider):
    kernel.ok("%dline first")
    assert "other" in kernel.ok("/model other").text
    kernel.ok("%dline second")
    assert provider.turns[-1].body["model"] == "other"
    assert "first" in sent(provider)


def test_compact_takes_its_focus_as_typed_and_restore_undoes_it(kernel, provider):
    for number in range(3):
        provider.say(LONG)
        kernel.ok(f"%dline step {number}")
    assert "Compacted" in kernel.ok("%compact keep {df} --all, what is df?").text
    assert "keep {df} --all, what is df?" in provider.summaries[0].last.text
    kernel.ok("/restore 1")
    kernel.ok("%dline next")
    assert sent(provider).count(LONG.strip()) == 3


def test_rewind_clear_and_resume(kernel, provider):
    kernel.ok("%dline apples\n%dline pears")
    kernel.ok("/rewind 2")
    kernel.ok("%dline plums")
    assert "apples" in sent(provider)
    assert "pears" not in sent(provider)
    way_back = kernel.ok("/clear").text.split("/resume ")[1].split()[0]
    kernel.ok("%dline figs")
    assert "apples" not in sent(provider)
    kernel.ok(f"/resume {way_back}")
    kernel.ok("%dline again")
    assert "plums" in sent(provider)


def test_code_puts_what_succeeded_into_a_new_cell(kernel, provider):
    kernel.ok("/config permission_mode=auto")
    for code in ("a = 1", "1 / 0", "b = a + 1"):
        provider.call("python", code=code)
    kernel.ok("%dline count")
    kernel.ok("%dline thanks")
    [payload] = kernel.ok("/code").reply["payload"]
    assert (payload["text"].partition("\n")[2], payload["replace"]) == ("a = 1\n\nb = a + 1", False)
    assert kernel.ok("/code 2").reply["payload"] == []


@pytest.mark.parametrize(
    ("failing", "mended", "cell"),
    [
        ("\n\nraw = [\n    1,\n]\nraw[5]\nlate = 1", "b = raw[0]", "raw = [\n    1,\n]\n\nb = raw[0]"),
        ("raw = [1]\nfor n in (0, 5):\n    raw[n]", "raw = [1]\nraw[0]", "raw = [1]\nraw[0]"),
        ("raw = [1]\ndef", "b = 2", "b = 2"),
    ],
)
def test_code_keeps_what_a_failed_call_did_before_its_error(kernel, provider, failing, mended, cell):
    kernel.ok("/config permission_mode=auto")
    provider.call("python", code=failing)
    provider.call("python", code=mended)
    kernel.ok("%dline load it")
    assert kernel.ok("/code").reply["payload"][0]["text"].partition("\n")[2] == cell


def test_export_replaces_only_its_own_file_unasked(kernel):
    path = kernel.directory / "my notes.md"
    kernel.ok("%dline apples")
    kernel.ok("/export my notes.md")
    kernel.ok("%dline pears")
    kernel.ok("/export 'my notes.md'", stdin=False)
    assert "apples" in path.read_text()
    assert "pears" in path.read_text()

    path.write_text("mine")
    assert "--yes" in kernel.fails("/export my notes.md", stdin=False)
    kernel.ok("/export my notes.md", answers=["n"])
    assert path.read_text() == "mine"
    kernel.ok("/export my notes.md", answers=["y"])
    assert "pears" in path.read_text()
    assert "not a file" in kernel.fails("/export .")
    assert "Can't write" in kernel.fails("/export my notes.md/inside.md")


def test_delete_asks_first(kernel):
    kernel.ok("%dline apples")
    assert "--yes" in kernel.fails("/delete", stdin=False)
    assert "apples" in kernel.ok("/delete", answers=[""]).prompts[0]["prompt"]
    assert "apples" in kernel.ok("/resume").text
    kernel.ok("/delete", answers=["y"])
    assert "apples" not in kernel.ok("/resume").text + kernel.ok("/history").text


def test_usage_local_prints_json(kernel):
    kernel.ok("%dline hello")
    assert json.loads(kernel.ok("%cost local").stdout)["requests"] == 1
