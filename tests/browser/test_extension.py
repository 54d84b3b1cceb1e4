"""What the Lab extension adds to the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.lab import LOAD
from tests.scripted import Gate, call

BOTH_APPS = pytest.mark.parametrize("app", ["lab", "notebook"])
LONG_ANSWER = "The figures rise steadily. " * 150


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def compacted(lab, provider, *more, **page):
    """A notebook whose cell 3 holds a Summary card."""
    provider.script(LONG_ANSWER, LONG_ANSWER)
    provider.script_summaries("The user asked about penguins twice.")
    notebook = lab.open(LOAD, "%dline first question", "%dline second question", "%compact", *more, **page)
    assert "Compacted" in notebook.run(0, 1, 2, 3)
    return notebook


def restore(notebook):
    button(notebook.output(3), "Restore").click()
    button(notebook.page, "Restore Task Only").click()
    return notebook.page.locator(".Toastify")


@BOTH_APPS
def test_meter_shows_context_cost_and_effort_and_opens_the_grid(lab, provider, app):
    provider.say("Hello.", cost=0.25)
    notebook = lab.open(LOAD, "%dline hello", "%config Dline.effort = 'high'", app=app)
    meter = notebook.page.locator(".dline-meter")
    notebook.run(0, 1)
    expect(meter).to_have_text(re.compile(r"^[\d.]+K / 200K · \$0.25 est. · medium$"))
    notebook.run(2)
    expect(meter).to_contain_text("high")
    meter.click()
    expect(notebook.page.locator(".jp-Dialog")).to_contain_text("Context Usage")


def test_meter_opens_the_grid_while_a_turn_runs(lab, provider):
    provider.say("Hello.")
    provider.say("A slow answer.", gate=(gate := Gate()))
    notebook = lab.open(LOAD, "%dline hello", "%dline again")
    notebook.run(0, 1)
    notebook.start(2)
    gate.wait()
    notebook.page.locator(".dline-meter").click()
    expect(notebook.page.locator(".jp-Dialog")).to_contain_text("Context Usage")
    gate.open()
    notebook.wait()


def test_meter_follows_the_active_notebook_and_turns_into_the_warning(lab, provider):
    provider.use(window=20_000)
    provider.say("word " * 3_000)
    lab.write("1 + 1", name="Plain.ipynb")
    notebook = lab.open(LOAD, "%dline " + "word " * 3_500)
    meter = notebook.page.locator(".dline-meter")
    notebook.run(0, 1)
    expect(meter).to_contain_text(re.compile(r"\d+% until auto-compact"))
    notebook.show("Plain.ipynb")
    expect(meter).to_be_hidden()
    notebook.show("Analysis.ipynb")
    expect(meter).to_contain_text("until auto-compact")
    notebook.restart()
    expect(meter).to_be_hidden()


@BOTH_APPS
def test_ctrl_o_unfolds_the_summary_and_folds_it_again(lab, provider, app):
    notebook = compacted(lab, provider, app=app)
    summary = notebook.output(3).get_by_text("The user asked about penguins twice.")
    expect(summary).to_be_hidden()
    notebook.cell(0).locator(".cm-content").click()
    notebook.page.keyboard.press("Control+o")
    expect(summary).to_be_visible()
    notebook.page.keyboard.press("Escape")
    notebook.page.keyboard.press("Control+o")
    expect(summary).to_be_hidden()


def test_restore_works_on_a_card_that_an_earlier_kernel_left_in_an_untrusted_notebook(lab, provider):
    notebook = compacted(lab, provider, "%dline third question").reopen(trusted=False)
    expect(restore(notebook)).to_contain_text("%load_ext dline_jupyter")
    notebook.run(0)
    expect(restore(notebook)).to_contain_text("Restored")
    expect(notebook.page.locator(".dline-meter")).to_contain_text("200K")
    notebook.run(4)
    assert "penguins" not in provider.turns[-1].text
    assert provider.turns[-1].text.count(LONG_ANSWER.strip()) == 2


def test_restore_leaves_another_conversation_alone(lab, provider):
    notebook = compacted(lab, provider, "/clear", "%dline one", "%dline two", "%compact", "%dline three")
    provider.script(LONG_ANSWER, LONG_ANSWER)
    provider.script_summaries("The user counted.")
    notebook.run(4, 5, 6, 7)
    expect(restore(notebook)).to_contain_text("another conversation")
    notebook.run(8)
    assert "The user counted." in provider.turns[-1].text


def test_insert_as_cell_copies_the_exact_code(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    code = '\nfor n in (1, 2):\n\ttotal = "<b>$5 & $6</b>"  # 总计\n\nprint(total)'
    provider.call("python", code=code)
    notebook = lab.open(LOAD, "%dline count", "# last")
    notebook.run(0, 1)
    button(notebook.output(1), "Insert as cell").click()
    assert notebook.sources()[2:] == [code.strip("\n"), "# last"]
    assert "dline-lab-button" not in str(notebook.save())


def test_code_can_be_inserted_from_the_chat_box(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "accept-edits")
    provider.script(call("python", code="a = 1"), call("notebook", action="insert", source="b = 2"), "Both.")
    notebook = lab.open(LOAD, "%dline", "# last")
    notebook.run(0, 1)
    notebook.output(1).get_by_label("Prompt").fill("assign")
    notebook.page.keyboard.press("Enter")
    button(notebook.output(1), "Allow").click()
    expect(notebook.output(1)).to_contain_text("Both.")
    notebook.wait()
    button(notebook.output(1), "Insert as cell").click()
    assert notebook.sources()[2:] == ["a = 1", "# last", "b = 2"]


def test_fix_with_dline_asks_about_the_cell_that_failed(lab, provider):
    notebook = lab.open(LOAD, "import sys; print('careful', file=sys.stderr)\ntotal = prise * 2")
    notebook.run(1)
    fix = button(notebook.output(1), "Fix with Dline")
    expect(fix).to_be_hidden()
    notebook.run(0)
    provider.say("It is spelled price.")
    fix.click()
    expect(notebook.output(2)).to_contain_text("It is spelled price.")
    prompt = provider.turns[0].last.text
    assert "NameError: name 'prise' is not defined" in prompt
    assert "total = prise * 2" in prompt


def test_prompts_are_highlighted_as_prose(lab):
    notebook = lab.open(
        "%%dline\nplot @sales for 2024\nand 'class' in red",
        "for n in range(2):\n    %dline explain it for me\nimport os",
        "/compact for 2 reasons",
        "/data/x.csv",
    )

    def colours(line):
        styles = "line => [line, ...line.querySelectorAll('span')].map(node => getComputedStyle(node).color)"
        return set(line.evaluate(styles))

    prompt = notebook.cell(0).locator(".cm-line")
    expect(notebook.cell(0).locator(".dline-prose")).to_have_count(3)
    expect(notebook.cell(0).locator(".dline-prose-mention")).to_have_text("@sales")
    expect(notebook.cell(1).locator(".dline-prose")).to_have_text(["%dline explain it for me"])
    expect(notebook.cell(1).locator(".cm-line").last.locator("span").first).to_have_text("import")
    assert len(colours(notebook.cell(1).locator(".cm-line").last)) > 1
    assert len(colours(prompt.last)) == 1
    expect(notebook.cell(2).locator(".dline-prose")).to_have_count(1)
    expect(notebook.cell(3).locator(".dline-prose")).to_have_count(0)
    notebook.edit(0, "total = 1")
    expect(notebook.cell(0).locator(".dline-prose")).to_have_count(0)


@pytest.mark.parametrize("kernel", [True, False])
def test_reopened_panels_show_their_static_form(lab, provider, kernel):
    notebook = lab.open(LOAD, "%autocompact", "%usage", "%dline")
    notebook.run_all()
    expect(notebook.page.locator(".dline-surface")).to_have_count(3)
    notebook = notebook.reopen(kernel=kernel)
    for index in (1, 2, 3):
        expect(notebook.output(index).locator(".jp-RenderedHTML .dline").last).to_be_attached()
    expect(notebook.output(1)).to_contain_text("Auto Compact")
    expect(notebook.page.get_by_text(re.compile("Loading widget|model not found"))).to_have_count(0)
    assert not notebook.evaluate("return panel.model.dirty") or kernel  # a new kernel rewrites the metadata


def test_panels_and_the_meter_are_live_again_after_the_page_is_reloaded(lab, provider):
    notebook = lab.open(LOAD, "%dline hello", "%autocompact")
    notebook.run_all()
    notebook = notebook.reload()
    expect(notebook.page.locator(".dline-meter")).to_contain_text("200K")
    expect(notebook.output(2).locator(".dline-surface")).to_contain_text("Auto Compact")


def test_kernel_that_never_loads_dline_hears_nothing(lab):
    notebook = lab.open("1 / 0")
    notebook.evaluate("window.sent = []; kernel.anyMessage.connect((_, {msg}) => window.sent.push(msg))")
    notebook.run(0)
    notebook.rename("Other.ipynb")
    notebook.restart()
    sent = notebook.evaluate("return window.sent.map(it => [it.header.msg_type, it.content.target_name])")
    assert ["execute_request", None] in sent
    assert ["comm_open", "dline"] not in sent
    assert "registered: dline" not in lab.server.log.read_text()
    assert not notebook.errors


def test_everything_else_works_without_the_extension(lab, provider):
    provider.call("python", code="total = 6 * 7")
    provider.script(LONG_ANSWER, LONG_ANSWER)
    cells = LOAD, "%dline compute", "%dline go on", "%compact", "%context", "/restore 1", "total"
    notebook = lab.open(*cells, extension=False)
    notebook.run_all(wait=False)
    button(notebook.output(1), "Allow").click()
    notebook.wait()
    assert "/restore 1" in notebook.text(3)
    assert "Context Usage" in notebook.text(4)
    assert "Restored" in notebook.text(5)
    assert "42" in notebook.text(6)
    assert "notebook" not in provider.turns[0].tools
    expect(notebook.page.locator(".dline-meter, .dline-lab-button, .dline-prose")).to_have_count(0)
