"""Views whose kernel is gone, refusals, repeated clicks and narrow pages."""

from playwright.sync_api import expect

from tests.browser.lab import LOAD, look
from tests.browser.test_keyboard import button
from tests.scripted import Gate, call, say

# The elements that stick out of the cell's output, and are not inside something that scrolls.
CUT_OFF = """output => [...output.querySelectorAll('.dline :is(button, input, td, span)')].filter(node => {
    for (let outer = node.parentElement; outer !== output; outer = outer.parentElement) {
        if (outer.closest('.dline') && getComputedStyle(outer).overflowX !== 'visible') return false;
    }
    return node.getBoundingClientRect().right > output.getBoundingClientRect().right + 1;
}).map(node => node.outerHTML.slice(0, 150))"""
ANSWER = r"""Price ($) and Cost ($) both rose.

| Region | Note |
|---|---|
| North | up<br>and steady |

$$\begin{aligned} m &= \frac{1}{n} \sum x_i \\ s^2 &= \frac{1}{n-1} \sum (x_i - m)^2 \end{aligned}$$
"""


def test_live_view_says_so_once_its_kernel_has_restarted_or_stopped(lab, provider):
    notebook = lab.open(LOAD, "%autocompact", "%dline", extension=False)
    notebook.run(0, 1, 2)
    button(notebook.output(1), "Save").click()
    expect(notebook.output(1)).to_contain_text("Saved")
    notebook.restart()
    for index in (1, 2):
        expect(notebook.output(index).locator(".dline-gone")).to_contain_text("Run the cell again")
        expect(notebook.output(index).get_by_role("button", disabled=False)).to_have_count(0)
    look(notebook, None, "gone")
    notebook.run(0, 1)
    expect(notebook.output(1).get_by_role("slider").first).to_be_visible()
    expect(notebook.output(1).locator(".dline-gone")).to_have_count(0)
    notebook.evaluate("await panel.sessionContext.shutdown()")
    expect(notebook.output(1).get_by_role("slider", disabled=False)).to_have_count(0)


def test_cancel_and_a_refused_command_are_one_quiet_line(lab, provider):
    provider.respond = lambda request: "The figures rise steadily. " * 150
    provider.script_summaries(say("The user asked twice. " * 5, gate=Gate()))
    notebook = lab.open(LOAD, "%dline one\n%dline two", "%compact", "%autocompact 400%")
    notebook.run(0, 1)
    notebook.start(2)
    button(notebook.output(2), "Cancel").click()
    notebook.wait()
    assert notebook.text(2).strip() == "Cancelled. The conversation is as it was."
    assert notebook.run(3).strip() == "The percentage must be a whole number from 1 to 97."
    expect(notebook.output(3).locator(".dline-refusal")).to_be_visible()
    expect(button(notebook.page, "Fix with Dline")).to_have_count(0)
    look(notebook, None, "refusals")


def test_inserted_cells_keep_their_order_and_fix_asks_once_with_the_traceback(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    provider.script(call("python", code="a = 1"), call("python", code="b = 2"))
    notebook = lab.open(f"{LOAD}\ndef share(n):\n    return 100 / n", "share(0)", "%dline set them")
    notebook.run(0, 1, 2)
    for place in range(2):
        button(notebook.output(2), "Insert as cell").nth(place).click()
    assert notebook.sources()[3:] == ["a = 1", "b = 2"]
    button(notebook.output(1), "Fix with Dline").dblclick()
    expect(notebook.output(2)).to_contain_text("Done.")
    notebook.wait()
    assert len(notebook.sources()) == 6 and len(provider.turns) == 4
    assert "return 100 / n" in provider.turns[3].last.text and "\x1b" not in provider.turns[3].last.text


def test_nothing_is_cut_off_in_a_narrow_page(lab, provider):
    provider.use(model="通义千问-max").script(
        say(ANSWER, cost=0.02) + call("python", code="total = 1"), "Set."
    )
    panels = ["%autocompact", "%context", "%usage", "%dline /stats", "%dline /status", "%dline /config"]
    notebook = lab.open(LOAD, "%dline go", *panels, "%dline /resume", "%dline", width=480)
    notebook.run(0)
    notebook.start(1)
    allow = button(notebook.output(1), "Allow")
    expect(allow).to_be_visible()
    look(notebook, 1, "narrow-1")
    assert notebook.output(1).evaluate(CUT_OFF) == []
    expect(notebook.output(1)).to_contain_text("Price ($) and Cost ($) both rose.")
    expect(notebook.output(1).locator("td br")).to_have_count(1)
    expect(notebook.output(1).locator("math mtr")).to_have_count(2)
    allow.click()
    notebook.wait()
    for index in range(2, 10):
        notebook.run(index)
        expect(notebook.output(index).locator(".dline-surface .dline").first).to_be_visible()
        look(notebook, index, f"narrow-{index}")
        assert (index, notebook.output(index).evaluate(CUT_OFF)) == (index, [])
    usage = notebook.output(4).locator(".dline-surface table")
    assert usage.evaluate("table => table.scrollWidth <= table.parentElement.clientWidth")
    notebook.output(8).get_by_label("Search").fill("walrus")
    expect(notebook.output(8)).to_contain_text("Nothing matches")
