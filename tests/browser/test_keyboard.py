"""Every control works with no mouse."""

from playwright.sync_api import expect

from tests.browser.lab import LOAD, look
from tests.scripted import Gate, call, say

IN_CELL = "return cells[argument].node.contains(document.activeElement)"


def tab_to(notebook, control):
    for _ in range(25):
        if control.evaluate("node => node === document.activeElement"):
            return
        notebook.page.keyboard.press("Tab")
    expect(control).to_be_focused()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def test_turn_is_allowed_stopped_and_undone_by_keys(lab, provider):
    provider.script(call("python", code="rows.append(2)"), call("python", code="rows.append(3)"), "Added.")
    provider.script(say("Going on and on. " * 10, gate=Gate()))
    notebook = lab.open(f"{LOAD}\nrows = [1]", "%dline add", "%dline talk", "rows")
    notebook.run(0)
    keys, output = notebook.page.keyboard, notebook.output(1)
    notebook.select(1)
    notebook.cell(1).focus()
    keys.press("Shift+Enter")
    expect(button(output, "Allow")).to_be_visible()
    keys.press("Control+.")
    expect(output.get_by_role("group", name="Approval")).to_be_focused()
    tab_to(notebook, output.get_by_label("Reason"))
    keys.type("and keep the order")
    for _ in range(2):
        keys.press("Shift+Tab")
    keys.press("Enter")
    expect(output.locator(".dline-question")).to_contain_text("append(3)")
    expect(output.get_by_role("group", name="Approval")).to_be_focused()
    assert "and keep the order" in provider.turns[1].last.text
    tab_to(notebook, button(output, "Allow"))
    keys.press("Space")
    expect(button(output, "Undo")).to_be_visible()
    notebook.page.wait_for_function("document.activeElement.matches('.jp-Cell')")

    tab_to(notebook, button(output, "Undo"))
    keys.press("Enter")
    expect(output).to_contain_text("Undone")
    assert notebook.run(3).endswith("[1]")

    notebook.start(2)
    expect(notebook.output(2)).to_contain_text("Going on")
    notebook.cell(2).focus()
    keys.press("Control+.")
    expect(button(notebook.output(2), "Stop")).to_be_focused()
    keys.press("Enter")
    notebook.wait()
    expect(notebook.output(2)).to_contain_text("Stopped")
    assert notebook.evaluate(IN_CELL, 2) and not notebook.errors


def test_sliders_move_by_arrows_spring_back_and_follow_a_prompt(lab, provider):
    notebook = lab.open(LOAD, "%autocompact", "%dline hello")
    notebook.run(0, 1)
    keys, panel = notebook.page.keyboard, notebook.output(1)
    slider = panel.get_by_role("slider", name="Minimum reserve")
    expect(slider).to_be_visible()
    notebook.cell(1).focus()
    keys.press("Control+.")
    tab_to(notebook, slider)
    for _ in range(3):
        keys.press("ArrowRight")
    expect(panel.get_by_role("textbox", name="Minimum reserve")).to_have_value("8")
    keys.press("End")
    expect(panel.get_by_role("alert")).to_contain_text("cannot exceed")
    expect(slider).to_have_value("8")
    keys.press("Escape")
    expect(notebook.cell(1)).to_be_focused()

    before = panel.inner_text().partition("System prompt")[2]
    provider.say("word " * 3_000)
    notebook.run(2)
    expect(panel).not_to_contain_text(before, use_inner_text=True)


def test_chat_box_takes_typing_at_once_and_knows_escape_and_ctrl_o(lab, provider):
    provider.respond = lambda request: "The figures rise steadily. " * 150
    notebook = lab.open(LOAD, "%dline", "# next")
    notebook.run(0, 1)
    keys, box = notebook.page.keyboard, notebook.output(1)
    expect(box.get_by_label("Prompt")).to_be_focused()
    for count, line in enumerate(["one", "%dline two"], 1):
        keys.type(f"{line}\n")
        expect(box.locator(".dline-footer").filter(has_not_text="Stop")).to_have_count(count)
    keys.type("%compact\n")
    expect(box).to_contain_text("Compacted")
    keys.press("Control+o")
    expect(box.get_by_text("Conversation compacted")).to_be_visible()
    look(notebook, 1, "chat-unfolded")
    keys.type("/context\n")
    expect(box.locator("[data-guest]")).to_be_focused()
    keys.press("Escape")
    expect(box.locator("[data-guest]")).to_have_count(0)
    expect(box.get_by_label("Prompt")).to_be_focused()
    assert provider.turns[1].last.text == "two" and len(provider.turns) == 2
