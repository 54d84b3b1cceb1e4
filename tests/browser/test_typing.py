"""Settings and prompts as people type them, and what the page says back."""

from playwright.sync_api import expect

from tests.browser.lab import LOAD, look
from tests.browser.test_keyboard import button


def test_rule_survives_a_reserve_a_size_with_its_unit_and_being_saved_off(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_EFFORT", "low")
    notebook = lab.open(
        LOAD, "%autocompact 40% --max-context 100K", "%autocompact", "%autocompact off --save"
    )
    notebook.run(0, 1, 2)
    panel = notebook.output(2)
    panel.get_by_role("slider", name="Minimum reserve").press("ArrowRight")
    expect(panel.get_by_role("slider", name="Minimum reserve")).to_have_value("6")
    expect(panel.locator(".dline-trigger")).to_have_text("40,000")
    button(panel, "Save").click()
    expect(panel).to_contain_text("Saved")
    notebook.run(3)
    notebook.restart()
    assert "40,000" in notebook.run(0, notebook.add("%autocompact on"))
    assert "DLINE_EFFORT" in notebook.run(notebook.add("%dline /config effort=high --save"))
    look(notebook, None, "typed-settings")


def test_prompt_takes_a_quoted_file_and_a_last_word_and_its_export_renders(lab, provider):
    (lab.folder / "Sales Data.CSV").write_text("region,revenue\nNorth,1240\n")
    provider.say("| Region | Revenue |\n|---|---|\n| North | 1240 |")
    prompt = "%dline Compare @“sales data.csv” with @costs.csv\nThanks"
    notebook = lab.open(LOAD, prompt, "%dline /export talk.md")
    assert "@costs.csv was not attached" in notebook.run(0, 1)
    sent = provider.turns[0].last.text
    assert "North,1240" in sent and sent.endswith("Thanks") and "NameError" not in notebook.text(1)
    notebook.run(2)
    look(notebook, None, "typed-prompt")
    notebook.command("docmanager:open", path=f"{lab.name}/talk.md", factory="Markdown Preview")
    expect(notebook.page.locator(".jp-MarkdownViewer td").first).to_have_text("North")
