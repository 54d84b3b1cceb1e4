import re

from dline_jupyter.tools.builtin import recall
from tests.scripted import call
from tests.sessions import offer, prose


def recalled(desk, provider, **arguments):
    provider.call("recall", **arguments)
    desk.ask("Look it up")
    return provider.turns[-1].last.text


def test_search_finds_two_chinese_characters_after_a_compaction(provider, desk):
    provider.say(f"{prose(500)} 华东地区的销售额最高。 {prose(500)}")
    desk.ask("One")
    desk.ask(prose(100))
    desk.compact()
    found = recalled(desk, provider, query="销售")
    assert found.startswith("1 of 1 matches") and "华东地区" in found
    assert recalled(desk, provider, id=re.search(r"m\d+", found)[0]) == desk.report.exchanges()[0].answer


def test_search_reaches_the_part_of_a_result_that_the_model_never_saw(provider, desk):
    offer("dump", lambda *_: f"{prose(5_000)} Needle 42 {prose(5_000)}")
    provider.script(call("dump"))
    desk.ask("Dump")
    assert "Needle" not in provider.turns[-1].text
    assert "Needle 42" in recalled(desk, provider, query="needle")


def test_long_message_comes_back_exactly_in_pages(desk):
    text = "".join(f"第{n}行\n" for n in range(12_000))
    desk.ask(text)
    pages = []
    while sum(map(len, pages)) < len(text):
        id = f"m{next(iter(desk.conversation.prompts))}"
        pages.append(recall.fetch(desk.conversation.tree, id, sum(map(len, pages)), 9_000).text)
    assert "".join(pages) == text and len(pages) > 2


def test_other_conversations_and_bad_ids_are_out_of_reach(provider, desk, start):
    start().ask("Private words")
    assert "No earlier message" in recalled(desk, provider, query="Private words")
    for id in ("m2", "nonsense"):
        assert "no message" in recalled(desk, provider, id=id)
    assert "Give a query" in recalled(desk, provider)


def test_query_need_not_match_in_every_word_and_what_is_in_view_comes_last(provider, desk):
    provider.script(prose(2_000) + " The warehouse flooded in March. " + prose(2_000), "Noted.")
    desk.ask("Why were orders late?")
    desk.ask("Thanks")
    provider.script_summaries("The warehouse flood in March delayed orders.")
    desk.compact()
    provider.call("recall", query="warehouse flooding reason delays")
    desk.ask("Remind me")
    first, *_, last = provider.turns[-1].last.text.splitlines()[1:]
    assert "(reply): " in first and "The warehouse flooded in March" in first
    assert "(summary, still in view)" in last
