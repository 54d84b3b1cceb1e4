"""Files as other programs save them read as a clean one does."""

import pytest

from dline_jupyter.agent.mentions import attachments

SAVED = [
    ("name,city\nMüller,Besançon\nNiño,São Paulo\n", "cp1252", "Müller"),
    ("名前,都市\n田中,東京\n", "shift_jis", "田中"),
    ("имя,город\nИван,Москва\n", "cp1251", "Иван"),
    ("이름,도시\n김민수,서울\n", "cp949", "김민수"),
    ("name,city\nsmith,Leeds\n", "utf-16", "smith"),
    ("name,city\nsmith,Leeds\n", "utf-16-be", "smith"),
    ("name,city\nsmith,Leeds\n", "utf-8-sig", "smith"),
    ("name,city\nsmith,\x1b[31mLeeds\x1b[0m\n", "ascii", "smith"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize(("text", "encoding", "word"), SAVED, ids=[case[1] for case in SAVED])
def test_read_search_and_mention_agree_on_the_text(bench, text, encoding, word, end):
    bench.file("a.csv", text.replace("\n", end).encode(encoding))
    line = text.split("\n")[1]
    read = bench.run("read", path="a.csv").text
    found = bench.run("search", pattern=f"^{word}").text
    attached = attachments("@a.csv", {}, bench.directory)
    assert f"\n2\t{line}" in read and f"\n2\t{line}" in attached and f"a.csv:2: {line}" in found
    named = encoding not in ("ascii", "utf-8-sig")
    assert ["Not UTF-8" in result for result in (read, found, attached)] == [named] * 3


def test_encoding_that_shows_only_far_into_a_file_is_found(bench):
    bench.file("a.csv", ("smith,1\n" * 400_000 + "Müller,2\n").encode("cp1252"))
    assert "a.csv:400001: Müller,2" in bench.run("search", pattern="Müller").text
    assert "400001\tMüller,2" in bench.run("read", path="a.csv", offset=-1).text


def test_bytes_that_do_not_decode_are_pointed_out(bench):
    bench.file("a.txt", "é\n".encode() * 600_000 + b"caf\xe9\n")
    assert "not valid in the file's encoding" in bench.run("read", path="a.txt", offset=-1).text


def test_search_finds_a_letter_whose_accent_is_saved_apart(bench):
    bench.file("Mu\u0308ller.txt", "Mu\u0308ller")
    assert (
        bench.run("search", pattern="Müller").text
        == "Files:\nMu\u0308ller.txt\nLines:\nMu\u0308ller.txt:1: Müller"
    )
