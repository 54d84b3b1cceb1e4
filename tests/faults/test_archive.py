"""An archive that is full, read-only, damaged or newer gives a clear message, and is never overwritten."""

import re
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing, suppress

import pytest

from dline_jupyter.archive.database import FORMAT_VERSION
from dline_jupyter.errors import ArchiveError
from tests.kernels import Kernel
from tests.scripted import call
from tests.sessions import offer, prose


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a small file system can be mounted only by root, on Linux")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def alter(home, sql):
    with closing(sqlite3.connect(home / "archive.db")) as connection:
        connection.executescript(sql)


def scramble(home, start):
    data = (home / "archive.db").read_bytes()
    (home / "archive.db").write_bytes(data[:start] + b"\xa5" * (len(data) - start))


DAMAGE = {
    "newer": (lambda home: alter(home, f"PRAGMA user_version = {FORMAT_VERSION + 1}"), "newer Dline"),
    "not a database": (lambda home: scramble(home, 0), "can't be read"),
    "pages overwritten": (lambda home: scramble(home, 8_192), "can't be read"),
    "another program's": (lambda home: alter(home, "PRAGMA application_id = 7"), "another program"),
    "entry garbled": (
        lambda home: alter(home, "UPDATE entries SET entry = x'7b' WHERE id = 2"),
        "can't be read",
    ),
    "entry missing": (lambda home: alter(home, "DELETE FROM entries WHERE id = 2"), "entry is missing"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_unreadable_archive_is_named_and_left_alone(kind, desk, start, home):
    id = desk.ask("Hello").conversation
    desk.session.runtime.close()
    damage, message = DAMAGE[kind]
    damage(home)
    before = (home / "archive.db").read_bytes()
    with pytest.raises(ArchiveError, match=message):
        start().session.resume(id)
    assert (home / "archive.db").read_bytes() == before


@pytest.mark.parametrize("pragma", ["max_page_count = 1", "query_only = ON"], ids=["full", "read-only"])
@pytest.mark.parametrize("moment", ["prompt", "result"])
def test_failed_write_loses_nothing_and_work_goes_on_once_it_is_mended(pragma, moment, provider, desk, start):
    database = desk.session.runtime.database
    desk.ask("One")

    def break_disk(*_):
        database.query(f"PRAGMA {pragma}")
        return prose(9_000)

    offer("dump", break_disk)
    provider.script(call("dump")) if moment == "result" else break_disk()
    with pytest.raises(ArchiveError, match=r"Can't write the archive.*DLINE_HOME"):
        desk.ask(prose(9_000))
    database.close()
    desk.ask("Three")
    again = start()
    again.session.resume(desk.conversation.id)
    assert (again.prompts[0], again.prompts[-1]) == ("One", "Three") and again.prompts == desk.prompts
    assert not provider.refusals


def test_folder_that_cannot_be_made_is_named(provider, start, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DLINE_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(ArchiveError, match="DLINE_HOME"):
        start().ask("Hello")
    assert not provider.requests


def test_conversation_deleted_by_another_kernel_is_not_half_written(provider, start):
    desk = start("a.ipynb")
    id = desk.ask("One", "a").conversation
    start().session.delete(id)
    with pytest.raises(ArchiveError, match="deleted from another kernel"):
        desk.ask("Two", "b")
    desk.ask("Three", "c")
    assert desk.prompts == ["Three"]


def test_archive_is_private_and_versioned(desk, home):
    desk.ask("Hello")
    assert stat.S_IMODE((home / "archive.db").stat().st_mode) == 0o600
    assert desk.session.runtime.database.query("PRAGMA user_version") == [(2,)]


@pytest.mark.parametrize("kind", ["entry garbled", "entry missing"])
def test_damaged_conversation_spares_the_commands_and_its_cure_works_at_once(kind, provider, tmp_path, home):
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok("%dline Hello", cell="a")
    DAMAGE[kind][0](home)
    with Kernel(tmp_path, provider.environment) as kernel:
        for command in ("/help", "/status", "/resume", "/stats", "/model"):
            assert kernel.ok(command).text
        assert "can't be read" in kernel.fails("/history")
        assert "/clear starts a new one" in (error := kernel.fails("%dline Hello", cell="a"))
        kernel.ok("/clear")
        assert "Done." in kernel.ok("%dline Hello", cell="a").text
        assert "Deleted" in kernel.ok(re.search(r"/delete \w+", error)[0] + " --yes").text


@pytest.mark.parametrize("kind", ["not a database", "pages overwritten"])
def test_moving_a_damaged_archive_aside_works_at_once(kind, provider, tmp_path, home):
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok("%dline Hello")
    DAMAGE[kind][0](home)
    with Kernel(tmp_path, provider.environment) as kernel:
        assert "Move it aside" in kernel.fails("%dline Hello")
        assert "/compact" in kernel.ok("/help").text
        (home / "archive.db").rename(home / "aside.db")
        assert "Done." in kernel.ok("%dline Hello").text


def test_archive_that_is_moved_while_in_use_is_left_alone(desk, home):
    desk.ask("One")
    before = (home / "archive.db").rename(home / "aside.db").read_bytes()
    desk.ask("Two")
    assert desk.prompts == ["Two"] and (home / "aside.db").read_bytes() == before


@pytest.mark.parametrize("vacuums", [True, False], ids=["new", "first release"])
def test_delete_gives_the_space_back(vacuums, desk, home):
    id = desk.ask(prose(100_000)).conversation
    if not vacuums:
        alter(home, "PRAGMA auto_vacuum = NONE; VACUUM")
    before = (home / "archive.db").stat().st_size
    desk.session.delete(id)
    assert (home / "archive.db").stat().st_size < before / 5


def test_delete_works_on_a_full_disk(provider, start, monkeypatch, small_disk):
    monkeypatch.setenv("DLINE_HOME", str(small_disk))
    desk = start("a.ipynb")
    desk.ask(prose(100_000), "a")
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4_096))
    assert shutil.disk_usage(small_disk).free == 0
    desk.session.delete("")
    assert shutil.disk_usage(small_disk).free > 500_000 and desk.ask("Room again?", "b").text == "Done."
