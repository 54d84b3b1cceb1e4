import re
import runpy
from pathlib import Path

from dline_jupyter.settings import Dline

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def test_reference_is_current():
    assert runpy.run_path(ROOT / "scripts/reference")["page"]() == PAGE, "Run scripts/reference."


def test_sample_config_is_valid(home):
    (home / "config.toml").write_text(re.search("```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    settings = Dline()
    settings.refresh()
    assert settings.autocompact == "80%"
    assert settings.file.providers["work"].prices["qwen3.5"].output == 0.0008
    assert settings.file.mcp["files"].args == ("server.py",)
