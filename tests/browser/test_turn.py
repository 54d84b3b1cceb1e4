import re

from playwright.sync_api import expect

from dline_jupyter.messages import WIDGET_TYPE
from tests.browser.lab import look
from tests.checkups import obliging
from tests.scripted import Gate, call, say
from tests.sessions import prose
from tests.views.hostile import ATTACK

LOAD = "%load_ext dline_jupyter"


def button(notebook, index, name):
    return notebook.output(index).get_by_role("button", name=name, exact=True)


def test_turn_streams_asks_stops_and_is_still_there_with_no_kernel(lab, provider):
    streaming, stopping, interrupting = Gate(), Gate(), Gate()
    provider.script(
        say(thinking="Pondering.") + call("python", code="allowed = 6 * 7; print(allowed)"),
        call("python", code="denied = 1  # \u202e"),
        say("It is $x^2$ and **bold**. " + "Filler. " * 10 + "The end.", gate=streaming),
        say("Started this. " * 10, gate=stopping),
        say("Started that. " * 10, gate=interrupting),
    )
    check = "allowed, 'denied' in globals()"
    notebook = lab.open(LOAD, "%dline one", "%dline two", "%dline three", check, extension=False)
    notebook.run(0)
    notebook.start(1)
    output = notebook.output(1)
    button(notebook, 1, "Allow").click()
    expect(output.locator(".dline-question")).to_contain_text("denied = 1  # U+202E")
    output.get_by_label("Reason").press_sequentially("dd not now")
    button(notebook, 1, "Deny").click()

    expect(output.locator("strong")).to_have_text("bold")
    expect(output.locator("math")).to_be_visible()
    expect(output).not_to_contain_text("The end.")
    expect(output.get_by_text("Pondering.")).to_be_hidden()
    assert "dd not now" in provider.requests[-1].last.text
    button(notebook, 1, "Status").click()
    expect(output.locator("[data-guest]")).to_contain_text("Conversation")
    output.locator("[data-guest]").press("ArrowRight")
    expect(output.locator("[data-guest]")).to_contain_text(re.compile("permission.mode", re.IGNORECASE))
    streaming.open()
    notebook.wait()

    notebook.start(2)
    expect(notebook.output(2)).to_contain_text("Started this.")
    button(notebook, 2, "Stop").click()
    notebook.wait()
    notebook.start(3)
    expect(notebook.output(3)).to_contain_text("Started that.")
    notebook.interrupt()
    notebook.wait()
    for index in (2, 3):
        assert [each["output_type"] for each in notebook.outputs(index)] == ["display_data", "error"]
    assert notebook.run(4).endswith("(42, False)")
    assert not notebook.errors

    notebook = notebook.reopen(kernel=False, trusted=False, extension=False)
    saved = notebook.path.read_text()
    assert "jupyter.widget" not in saved
    assert "Pondering" not in saved
    expect(notebook.output(1).locator(".dline-answer")).to_contain_text("The end.")
    expect(notebook.output(1).locator(".dline-ran")).to_contain_text("42")
    expect(notebook.output(1).locator("mjx-container")).to_have_count(1)


def test_summary_can_be_cancelled_unfolded_and_restored(lab, provider):
    provider.script(prose(3_000), "Fine.")
    provider.script_summaries(say("Half written. " * 20, gate=Gate()), "What went before.")
    notebook = lab.open(LOAD, "%dline one", "%dline two", "%compact", "/restore", "%dline three")
    notebook.run(0, 1, 2)
    notebook.start(3)
    expect(notebook.output(3).locator(".dline-summary")).to_contain_text("Half written.")
    button(notebook, 3, "Cancel").click()
    notebook.wait()
    assert "no checkpoint" in notebook.run(4)

    notebook.run(3)
    summary = notebook.output(3).get_by_text("What went before.")
    expect(summary).to_be_hidden()
    notebook.output(3).get_by_text("⎿ Compacted (ctrl+o to see full summary)").click()
    expect(summary).to_be_visible()

    notebook.run(4)
    button(notebook, 4, "Restore").click()
    button(notebook, 4, "Restore Task Only").click()
    expect(notebook.output(4)).to_contain_text("Restored the conversation")
    notebook.run(5)
    assert "What went before." not in provider.requests[-1].text
    assert prose(3_000) in provider.requests[-1].text


def test_fast_deltas_show_whole_and_markup_stays_text(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_MAX_OUTPUT_TOKENS", "50000")
    answer = " ".join(f"w{n}😀" for n in range(2_500))
    attack = ATTACK.replace("\ud800", "")
    provider.script(say(answer, deltas=5_000), say(attack * 3, gate=(gate := Gate())))
    notebook = lab.open(LOAD, "%dline one", "%dline two")
    alarms = []
    notebook.page.on("dialog", lambda dialog: (alarms.append(dialog.message), dialog.dismiss()))
    notebook.page.route("**://evil.test/**", lambda route: (alarms.append(route.request.url), route.abort()))
    assert answer in notebook.run(0, 1)

    notebook.start(2)
    active = notebook.output(2).locator("img, script, iframe, a[href^=javascript]")
    expect(notebook.output(2).locator(".dline-surface table").first).to_be_visible()
    expect(active).to_have_count(0)
    gate.open()
    notebook.wait()
    expect(notebook.output(2).locator("mjx-container").first).to_be_attached()
    expect(active).to_have_count(0)
    assert not alarms


def test_long_failure_opens_at_its_error_and_scrolls_back(lab, provider):
    provider.call("python", code="raise ValueError('line\\n' * 100 + 'the cause')")
    notebook = lab.open(LOAD, "%dline /config permission_mode=auto", "%dline go")
    notebook.run(0, 1, 2)
    error = notebook.output(2).locator("pre", has_text="Traceback")
    # Only a box that opens at its end scrolls to negative positions.
    assert error.evaluate("box => { box.scrollTop = -500; return box.scrollTop }") == -500


def test_double_click_never_answers_the_next_question(lab, provider):
    provider.script(call("python", code="first = 1") + call("python", code="second = 2"), say("Done."))
    notebook = lab.open(LOAD, "%dline one", "first, 'second' in globals()", extension=False)
    notebook.run(0)
    notebook.start(1)
    button(notebook, 1, "Allow").click()
    expect(notebook.output(1).locator(".dline-question")).to_contain_text("second = 2")
    button(notebook, 1, "Allow").dispatch_event("click", {"detail": 2})
    button(notebook, 1, "Deny").dispatch_event("click", {"detail": 1})
    notebook.wait()
    assert notebook.run(2).endswith("(1, False)")


def test_page_stays_usable_while_a_call_prints_without_end(lab, provider, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    flood = "megabytes = 0\nwhile True:\n    megabytes += 1\n    print(f'{megabytes:6} MB ' * 10**5)"
    provider.call("python", code=flood)
    notebook = lab.open(LOAD, "%dline Flood.", "megabytes >= 100")
    notebook.run(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text(re.compile(r"\d{3,} MB"))
    button(notebook, 1, "Stop").click()
    notebook.wait()
    assert notebook.run(2).endswith("True")
    assert len(str(notebook.outputs(1))) < 400_000  # 100 KiB in each form


def test_shift_enter_goes_on_to_the_next_cell_after_a_click_on_allow(lab, provider):
    provider.call("python", code="x = 6 * 7")
    notebook = lab.open(LOAD, "%dline Set x.", "x", "")
    notebook.run(0)
    notebook.cell(1).locator(".cm-content").click()
    notebook.page.keyboard.press("Shift+Enter")
    button(notebook, 1, "Allow").click()
    expect(notebook.output(1).locator(".dline-turn")).to_contain_text("Done.")
    notebook.page.keyboard.press("Shift+Enter")
    expect(notebook.output(2)).to_contain_text("42")
    assert len(provider.requests) == 2


def test_summary_is_prepared_while_the_user_reads_and_its_card_ends_static(lab, provider):
    provider.use(window=40_000)
    provider.script(*[prose(6_000)] * 3, "After the trigger.")
    notes = "The user asked for two essays, and both are written. " * 8
    provider.script_summaries(say(notes, gate=Gate()), say(notes, gate=(gate := Gate())))
    notebook = lab.open("%load_ext dline_jupyter", "%dline one", "%dline two", f"%dline {prose(5_000)}")
    notebook.run(0, 1, 2)
    card = notebook.output(2).locator(".dline-summary")
    expect(card).to_contain_text("in the background")
    card.get_by_role("button", name="Cancel").click()
    expect(notebook.output(2)).to_contain_text("No summary was prepared. Cancelled.")
    notebook.run(2)
    expect(notebook.output(2).locator(".dline-ticker")).to_contain_text("The user asked")
    gate.open()
    expect(notebook.output(2)).to_contain_text("A summary is ready.")
    expect(notebook.page.locator(".dline-surface")).to_have_count(0)
    assert "Compacted" in notebook.run(3) and len(provider.summaries) == 2
    assert WIDGET_TYPE not in str(notebook.save())


def test_doctor_asks_by_click_and_reports(lab, provider):
    provider.respond = obliging
    notebook = lab.open(LOAD, "%dline /doctor")
    notebook.run(0)
    notebook.start(1)
    expect(notebook.output(1)).to_contain_text("Make 6 small requests to scripted? Their price is unknown")
    assert not provider.requests
    button(notebook, 1, "Yes").click()
    notebook.wait()
    expect(notebook.output(1)).to_contain_text("Nothing failed")
    expect(notebook.output(1)).to_contain_text("Yours arrived while the cell ran.")
    look(notebook, 1, "doctor")
