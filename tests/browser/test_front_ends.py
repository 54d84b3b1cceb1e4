"""Clicks and interrupts reach a busy kernel in Notebook 7, and on ipykernel 6."""

import subprocess
import sys
import sysconfig

import ipykernel
import pytest
from playwright.sync_api import expect

from tests.browser.lab import LOAD
from tests.scripted import Gate, call


@pytest.fixture(scope="module")
def old_python(tmp_path_factory):
    """This environment, with the last ipykernel 6 and IPython 8 laid over it."""
    folder = tmp_path_factory.mktemp("old")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "rest.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    install = "-m", "pip", "install", "--quiet", "--no-compile", "ipykernel==6.*", "ipython==8.*"
    subprocess.run([folder / "bin/python", *install], check=True)
    return folder / "bin/python"


@pytest.fixture(params=["Notebook 7", "ipykernel 6"])
def where(request):
    if request.param == "Notebook 7":
        return {"app": "notebook"}
    return {"python": request.getfixturevalue("old_python")}


def button(notebook, index, name):
    return notebook.output(index).get_by_role("button", name=name, exact=True)


def test_allow_deny_and_the_notebook_tool_work_during_run_all(lab, provider, where):
    provider.script(call("python", code="allowed = 1"), call("notebook", action="read"), "First done.")
    provider.script(call("python", code="denied = 1"), "Second done.")
    check = "import ipykernel; print('allowed' in dir(), 'denied' in dir(), ipykernel.version_info[0])"
    notebook = lab.open(LOAD, "%dline one", "%dline two", check, **where)
    notebook.run_all(wait=False)
    button(notebook, 1, "Allow").click()
    button(notebook, 2, "Deny").click()
    notebook.wait()
    assert notebook.text(3).strip() == f"True False {6 if 'python' in where else ipykernel.version_info[0]}"
    assert check in provider.turns[2].last.text


def test_stop_and_interrupt_end_a_turn_and_the_next_prompt_works(lab, provider, where):
    notebook = lab.open(LOAD, "%dline one", "%dline two", "%dline three", **where)
    notebook.run(0)
    for index, stop in (1, lambda: button(notebook, 1, "Stop").click()), (2, notebook.interrupt):
        provider.say("An answer that never ends.", gate=(gate := Gate()))
        notebook.start(index)
        gate.wait()
        stop()
        notebook.wait()
        expect(notebook.output(index)).to_contain_text("Stopped")
        gate.open()
    provider.say("Still here.")
    assert "Still here." in notebook.run(3)
    assert not provider.refusals
