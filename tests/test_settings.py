import re

import pytest
from traitlets.config import Config

from dline_jupyter.errors import SettingError
from dline_jupyter.settings import Dline, config
from dline_jupyter.settings.schema import DEFAULTS, NAMES

RESERVE_RANGE = "Reserve values must be whole numbers from 0 to 2147483."


@pytest.fixture
def file(home):
    return home / "config.toml"


def fresh(**options):
    settings = Dline(**options)
    settings.refresh()
    return settings


def test_later_wins(file, monkeypatch):
    settings = fresh()
    assert settings.effort == "medium"
    file.write_text('effort = "low"')
    settings.refresh()
    assert settings.effort == "low"
    monkeypatch.setenv("DLINE_EFFORT", "high")
    settings.refresh()
    assert settings.effort == "high"
    settings.effort = "off"
    settings.refresh()
    assert settings.effort == "off"
    assert fresh(shell_config=Config({"Dline": {"effort": "max"}})).effort == "max"


def test_removed_setting_returns_to_its_default(file):
    file.write_text("max_steps = 3")
    settings = fresh()
    file.unlink()
    settings.refresh()
    assert settings.max_steps == 200


def test_working_directory_is_never_read(tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text('permission_mode = "auto"')
    monkeypatch.chdir(tmp_path)
    assert fresh().permission_mode == "ask"


def test_config_magic_is_checked_against_the_file(file):
    file.write_text("min_reserve = 1")
    settings = Dline()
    settings.update_config(Config({"Dline": {"max_reserve": 2}}))
    assert (settings.min_reserve, settings.max_reserve) == (1, 2)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("autocompact", "80 %", "80%"),
        ("autocompact", 80, "80%"),
        ("autocompact", False, "off"),
        ("context_window", "128,000", 128_000),
        ("compression_point", "50%", 50),
        ("focus_chain", "No", False),
        ("effort", " HIGH ", "high"),
        ("max_turn_cost", "$0.50", 0.5),
        ("status_line", ["cost", "model"], "cost,model"),
        ("base_url", "http://localhost:8000/v1/", "http://localhost:8000/v1"),
    ],
)
def test_values_as_people_write_them(name, given, value):
    settings = fresh()
    settings.change({name: given})
    assert getattr(settings, name) == value


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"min_reserve": -1}, RESERVE_RANGE),
        ({"max_reserve": 2_147_484}, RESERVE_RANGE),
        ({"max_context": "1.5"}, RESERVE_RANGE),
        ({"min_reserve": 31}, "Minimum reserve cannot exceed maximum reserve."),
        ({"compression_point": 98}, "from 1 to 97"),
        ({"autocompact": "0%"}, "from 1 to 97"),
        ({"context_window": 128}, "Try 128000"),
        ({"max_steps": 0}, "1 or more"),
        ({"max_turn_cost": "nan"}, "US dollars"),
        ({"base_url": "localhost:8000"}, "full address"),
        ({"base_url": "https://me:secret@example.com"}, "can't hold a password"),
        ({"base_url": "https://example.com/v1?api-version=1&api-key=secret"}, "can't hold a password"),
        ({"permision_mode": "auto"}, "Did you mean permission_mode?"),
        ({"permission_mode": "readonly"}, "Did you mean read-only?"),
    ],
)
def test_bad_value_changes_nothing(values, message):
    settings = fresh()
    with pytest.raises(SettingError, match=re.escape(message)):
        settings.change({"theme": "dark", **values})
    assert {name: getattr(settings, name) for name in NAMES} == DEFAULTS


def test_reserve_settings_select_their_rule_and_on_returns_to_it():
    settings = fresh()
    settings.change({"min_reserve": 40, "max_reserve": 50})
    settings.autocompact = "off"
    settings.autocompact = "on"
    assert settings.autocompact == "reserve"


def test_save_keeps_comments_and_tables(file):
    text = '# mine\neffort = "low"  # cheap\n\n[providers.work]  # at the office\nbase_url = "http://w/v1"\n'
    file.write_text(text)
    settings = fresh()
    settings.change({"effort": "high", "theme": "dark", "max_steps": 200})
    assert settings.unsaved() == ["effort", "theme"]
    settings.save(settings.unsaved())
    assert set(text.replace("low", "high").splitlines()) <= set(file.read_text().splitlines())
    assert (fresh().effort, fresh().theme) == ("high", "dark")
    assert settings.unsaved() == []
    assert file.stat().st_mode & 0o077 == 0


def test_saved_rule_survives_beside_saved_reserves():
    settings = fresh()
    settings.change({"min_reserve": 40, "max_reserve": 50, "autocompact": "80%"})
    settings.save(["min_reserve"])
    assert (fresh().autocompact, fresh().max_reserve) == ("80%", 50)


def test_broken_file_is_never_overwritten(file):
    settings = fresh()
    file.write_text("effort = low")
    with pytest.raises(SettingError):
        settings.save(["theme"])
    assert file.read_text() == "effort = low"


def test_file_saved_on_windows_is_read_and_saved(file):
    file.write_bytes('\ufeff# café\r\neffort = "low"\r\n'.encode())
    fresh().save(["theme"])
    assert fresh().effort == "low"
    assert "# café\r\n".encode() in file.read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("effort = low", "line 1"),
        ('effort =\xa0"low"', "non-breaking"),
        ('```toml\neffort = "low"\n```', "Remove the ``` lines"),
        ('effort = "low"\rtheme = "dark"', "line ends"),
        ('[mcp.files]\ncommand = "C:\\Users\\server.exe"', "single quotes"),
        ("effort = “low”", "straight quotes"),
        ('effort = "low"'.encode("utf-16"), "Save it again as UTF-8"),
        ('efort = "low"', "Did you mean effort?"),
        ('api_key = "sk-0123456789"', "A key is never a setting"),
        ("[provider.work]", "Did you mean providers?"),
        ('[providers.work]\nmodel = "x"', "move it above the first table"),
        ('[providers.work]\napi_key_env = "sk-0123456789"', "not the key itself"),
        (f'[providers.work]\napi_key_env = "gsk_{"aB3" * 12}"', "not the key itself"),
        ("[providers.work.prices.qwen3.5]\ninput = 1", "Put quotes around"),
        ("[providers.work.prices.m]\ninput = -1\noutput = 1", "input"),
        ("[mcp.files]", "either a command or a url"),
        ("#" * (config.MAX_FILE_BYTES + 1), "larger than the limit"),
        ("a = " + "[" * 5_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistake_in_the_file_names_it_and_the_cure(file, content, message):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(SettingError, match=re.escape(message)) as caught:
        fresh()
    assert str(file) in str(caught.value)
    assert "sk-0123456789" not in str(caught.value)


@pytest.mark.parametrize("first", [{"effort": "high"}, {"min_reserve": 10, "max_reserve": 40}])
def test_saving_writes_only_what_changed_since_the_last_save(first, home):
    settings = Dline()
    settings.refresh()
    settings.save(settings.change(first))
    (home / "config.toml").write_text('effort = "off"\nmax_reserve = 50\nautocompact = "80%"\n')
    settings.refresh()
    settings.change({"theme": "dark"})
    settings.save(settings.unsaved())
    assert config.read().settings == {
        "effort": "off",
        "max_reserve": 50,
        "autocompact": "80%",
        "theme": "dark",
    }


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        *(
            ("max_context", typed, 200)
            for typed in ("200", "200k", '"200k"', "“200K”", "200 K", 200_000, "200,000", "0.2M")
        ),
        ("max_context", 8_192, 8),
        ("max_reserve", "40K", 40),
        ("context_window", "128k", 128_000),
        ("max_output_tokens", "1.5K", 1_500),
    ],
)
def test_size_is_understood_in_the_unit_that_people_type(name, typed, value):
    settings = fresh()
    settings.change({name: typed})
    assert getattr(settings, name) == value


def test_rule_that_was_saved_while_off_returns_in_a_new_kernel(file):
    settings = fresh()
    for rule in ("40%", "off"):
        settings.save(settings.change({"autocompact": rule}))
    restarted = fresh()
    assert restarted.autocompact == "off"
    restarted.change({"autocompact": "on"})
    restarted.refresh()
    assert restarted.autocompact == "40%"


def test_saving_says_when_a_variable_will_override_it(monkeypatch):
    monkeypatch.setenv("DLINE_EFFORT", "low")
    settings = fresh()
    assert "DLINE_EFFORT" in settings.save(settings.change({"effort": "high"}))
    assert "DLINE_" not in settings.save(settings.change({"theme": "dark"}))
