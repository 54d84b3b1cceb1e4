from playwright.sync_api import expect

from dline_jupyter.messages import RECORD_TYPE
from tests.scripted import Gate, call, say
from tests.sessions import prose


def test_chat_box_runs_prompts_commands_approvals_and_stop(lab, provider):
    provider.script("An earlier answer.")
    notebook = lab.open("%load_ext dline_jupyter", "%dline earlier", "%dline", "made")
    notebook.run(0, 1, 2)
    box = notebook.output(2)
    field, transcript = box.get_by_label("Prompt"), box.get_by_role("log")

    def send(line):
        field.fill(line)
        field.press("Enter")

    def click(name):
        box.get_by_role("button", name=name, exact=True).click()

    expect(transcript).to_contain_text("An earlier answer.")
    expect(box.locator(".dline-effort")).to_have_text("● medium · /effort")

    provider.script(call("python", code="made = 'in the chat'"), "It is **made**.")
    field.press_sequentially("dd <b>what?</b>")
    field.press("Shift+Enter")
    field.press_sequentially("{x}")
    field.press("Enter")
    click("Allow")
    expect(transcript.locator("strong")).to_have_text("made")
    expect(field).to_have_value("")
    assert "dd <b>what?</b>\n{x}" in provider.requests[1].text

    provider.script(say("Going on and on. " * 10, gate=Gate()), "The queued answer.")
    send("a long one")
    expect(transcript).to_contain_text("Going on")
    click("Status")
    expect(box.locator("[data-guest]")).to_contain_text("Conversation")
    click("Close")
    expect(box.locator("[data-guest]")).to_have_count(0)
    send("afterwards")
    expect(transcript.get_by_title("Waiting to be sent")).to_have_text("afterwards")
    click("Stop")
    expect(transcript).to_contain_text("Stopped.")
    expect(field).to_have_value("afterwards")
    assert len(provider.turns) == 4
    field.press("Enter")
    expect(transcript).to_contain_text("The queued answer.")

    send("/effort high")
    expect(box.locator(".dline-effort")).to_have_text("● high · /effort")
    send("/effort enormous")
    expect(transcript).to_contain_text("effort can't be 'enormous'")
    send("%context")
    expect(box.locator("[data-guest]")).to_contain_text("Context Usage")

    provider.script(prose(6_000))
    send("/config max_context=18")
    send("fill it")
    expect(box.locator(".dline-warning")).to_contain_text("% until auto-compact")
    notebook.width(700)
    notebook.cell(2).evaluate("cell => cell.scrollIntoView()")  # the page, and not the transcript in it
    expect(transcript.locator(".dline-footer").last).to_be_in_viewport()

    assert notebook.run(3).endswith("'in the chat'")
    assert len(provider.turns) == 6
    saved, _ = notebook.save().cells[2].outputs
    assert "dd <b>what?</b>" in saved.data["text/plain"] and saved.data[RECORD_TYPE]["records"]
    expect(notebook.cell(2).get_by_text("An earlier answer.").locator("visible=true")).to_have_count(1)
    assert not notebook.errors
