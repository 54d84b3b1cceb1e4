"""`ask()` and `requests()` beside the magics."""


def test_each_ask_starts_anew_unless_it_is_given_a_conversation(kernel, provider):
    kernel.ok(
        "from dline_jupyter import ask\n"
        "one, two = ask('Apples'), ask('Pears')\n"
        "three = ask('Plums', conversation=one.conversation)\n"
        "four = ask('Figs', conversation=three)"
    )
    assert ["Apples" in request.text for request in provider.turns] == [True, False, True, True]
    assert "Plums" in provider.turns[3].text and "Pears" not in provider.turns[3].text
    assert kernel.value("one.conversation == four.conversation != two.conversation")


def test_requests_gives_rows_that_pandas_accepts(kernel, provider):
    provider.say("Hello.", cost=0.25)
    kernel.ok("%dline Hello")
    kernel.ok("import pandas as pd\nfrom dline_jupyter import requests\nrows = pd.DataFrame(requests())")
    assert kernel.value("rows[['model', 'cost_usd']].values.tolist()") == [["scripted", 0.25]]
