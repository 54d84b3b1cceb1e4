import math
import random
import re
from collections import Counter

import pytest

from dline_jupyter.tools.ranking import Ranking
from tests import transcript


def best(query, *texts):
    return [texts[at] for at in Ranking(query, texts).order]


@pytest.mark.parametrize(
    ("query", "wanted", "other"),
    [
        (
            "studies of cancelled deliveries",
            "We studied the delivery that was cancelled.",
            "One of the tables.",
        ),
        ("supplier late March refund", "A refund, since the supplier erred.", "March was warm."),
        ("total_sales", "df['total_sales'].sum()", "sales in total"),
        ("pd.merge_asof", "then pd.merge_asof(a, b)", "merge the pd frames, as of now"),
        ("ERR-4012", "failed with err-4012", "4012 rows, err on the safe side"),
        ("销售额", "上个月的销售额下降了", "销售人员的名额"),
        ("北京 sales", "变量sales是北京的数据", "sales of Oslo"),
        ("京", "北京", "上海"),
        ("Müller", "Herr Mu\u0308ller, „kam“", "Miller"),
        ("groupby", "a DataFrameGroupBy object", "a group"),
        ("the", "the", "them all"),
    ],
)
def test_the_right_text_comes_first(query, wanted, other):
    assert best(query, wanted, other, "nothing")[0] == best(query, other, wanted)[0] == wanted


def test_query_of_no_word_or_no_known_word_finds_nothing():
    assert best("?!", "a b") == best("zebra", "a b") == best("zebra") == []


def plain_bm25(query, bags):
    mean, scores = sum(bag.total() for bag in bags) / len(bags), [0.0] * len(bags)
    for word in set(query.split()):
        holders = [at for at, bag in enumerate(bags) if word in bag]
        for at in holders:
            count, weight = (
                bags[at][word],
                math.log(1 + (len(bags) - len(holders) + 0.5) / (len(holders) + 0.5)),
            )
            scores[at] += weight * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * bags[at].total() / mean))
    return sorted(range(len(bags)), key=scores.__getitem__, reverse=True)[:20]


def test_real_message_is_found_by_some_of_its_words_as_often_as_by_plain_bm25():
    texts = [row["text"] for row in transcript.rows()]
    bags = [Counter(re.findall(r"[a-z0-9]+", text.lower())) for text in texts]
    chance, vocabulary, ours, theirs = random.Random(0), sorted(set().union(*bags)), 0, 0
    for at in chance.sample([at for at, bag in enumerate(bags) if len(bag) > 15], 200):
        own = chance.sample([word for word in bags[at] if len(word) > 3], 3)
        query = " ".join(
            [own[0], own[1], own[2] + chance.choice(["", "s", "ing"]), chance.choice(vocabulary)]
        )
        ours += at in Ranking(query, texts).order[:20]
        theirs += at in plain_bm25(query, bags)
    assert ours >= theirs > 100
