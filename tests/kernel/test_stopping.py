"""An interrupt keeps what was printed, says what ran, and leaves nothing broken behind."""

import random
import time

import pytest

from tests.kernels import Kernel
from tests.scripted import call
from tests.tools.watching import until

TRAINING = "for n in range(3): print('epoch', n)\nopen('began', 'w').close()\n"
STOPPED_CALLS = {
    "python": call("python", code=f"import time\n{TRAINING}time.sleep(600)"),
    "await": call("python", code=f"import asyncio\n{TRAINING}await asyncio.sleep(600)"),
    "swallowed": call("python", code=f"import time\n{TRAINING}try: time.sleep(600)\nexcept: pass"),
    "bash": call("bash", command="echo epoch 2; sleep 0.2; touch began; sleep 600"),
    "parallel": call("bash", command="echo epoch 2; sleep 0.2; touch began; sleep 600")
    + call("todo", items=[]),
    "two shells": call("bash", command="echo epoch 2; sleep 0.2; touch began; sleep 600")
    + call("bash", command="sleep 600"),
    "tool": call("train"),
}


def stop_when(kernel, run, condition):
    kernel.until(condition)
    kernel.interrupt()
    assert "Stopped" in kernel.finish(run).error
    kernel.settle()
    return run


@pytest.mark.parametrize("kind", STOPPED_CALLS)
def test_stop_keeps_the_output_for_the_model_and_the_user(kind, kernel, provider, tmp_path):
    kernel.ok("%config Dline.permission_mode = 'auto'\nimport dline_jupyter, time")
    if kind == "tool":
        kernel.ok(f"@dline_jupyter.tool\ndef train(): exec({TRAINING!r}); time.sleep(600)")
    provider.script(STOPPED_CALLS[kind] + call("python", code="later = 1"))
    run = stop_when(kernel, kernel.start("%dline Train"), (tmp_path / "began").exists)
    assert "· stopped" in run.text and "failed" not in run.text
    assert "epoch 2" in run.text.splitlines()
    assert "epoch 2" in kernel.ok("/history").outputs[0]["data"]["text/html"]
    kernel.ok("%dline And?")
    first, *_, last = (message.text for message in provider.turns[-1].messages if message.call_id)
    assert first.startswith("Stopped") and "epoch 2" in first and last.startswith("Not run")


def test_stop_at_an_approval_says_that_the_call_did_not_run(kernel, provider):
    provider.script(call("bash", command="true") + call("bash", command="false"))
    run = kernel.start("%dline Go", answers=["y"])
    stop_when(kernel, run, lambda: len(run.prompts) == 2)
    assert run.text.count("· not run") == 2
    kernel.ok("%dline And?")
    assert provider.turns[-1].text.count("Not run") == 2 and "in part" not in provider.turns[-1].text


@pytest.mark.parametrize("importer", ["hook", "agent"])
def test_interrupt_waits_for_a_librarys_import(importer, kernel, provider, tmp_path):
    (library := tmp_path / "site-packages").mkdir()
    name = f"slow_for_{importer}"
    (library / f"{name}.py").write_text(
        "import time; open('began', 'w').close(); time.sleep(1); whole = True"
    )
    kernel.ok(f"%config Dline.permission_mode = 'auto'\nimport sys; sys.path.append({str(library)!r})")
    if importer == "hook":
        kernel.ok(f"import dline_jupyter\n@dline_jupyter.on('TurnStarted')\ndef hook(event): import {name}")
    provider.call("python", code=f"import {name}; went_on = True")
    stop_when(kernel, kernel.start("%dline Go"), (tmp_path / "began").exists)
    assert kernel.value(f"[sys.modules[{name!r}].whole, 'went_on' in globals()]") == [True, False]


def test_users_own_module_that_never_ends_can_be_interrupted(kernel, provider, tmp_path):
    (tmp_path / "endless.py").write_text("import time; open('began', 'w').close(); time.sleep(600)")
    kernel.ok(f"%config Dline.permission_mode = 'auto'\nimport sys; sys.path.append({str(tmp_path)!r})")
    provider.call("python", code="import endless")
    stop_when(kernel, kernel.start("%dline Go"), (tmp_path / "began").exists)
    assert not kernel.value("'endless' in sys.modules")


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0.05, 0.15, 0.3, 0.45])
def test_interrupting_the_first_stats_leaves_matplotlib_whole(delay, provider, tmp_path):
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok("%dline Hello")
        run = kernel.start("/stats")
        time.sleep(delay)
        kernel.manager.interrupt_kernel()
        kernel.finish(run)
        kernel.settle()
        assert "image/png" in kernel.ok("import matplotlib.pyplot as plt; plt.plot([1]);").everything


@pytest.mark.slow
def test_a_hundred_interrupts_leak_no_descriptor_or_thread(provider, tmp_path):
    count = "[len(__import__('os').listdir('/dev/fd')), __import__('threading').active_count()]"
    provider.respond = lambda request: sum(
        (call("python", code=f"print({number})") for number in range(300)), call("bash", command="true")
    )
    chance = random.Random(1)
    with Kernel(tmp_path, provider.environment | {"DLINE_PERMISSION_MODE": "auto"}) as kernel:
        for number in range(105):
            if number == 5:
                kernel.ok("print('x' * 200_000)")  # the first large message starts a thread of pyzmq's
                before = kernel.value(count)
            run = kernel.start("/clear") and kernel.start("%dline Go")
            provider.wait_for(provider.count + 1)
            time.sleep(chance.uniform(0.02, 0.1))
            kernel.manager.interrupt_kernel()
            assert kernel.finish(run).status == "error"
            kernel.settle()
        # One connection to the provider may be open now that was not then.
        until(lambda: all(now <= then + 1 for now, then in zip(kernel.value(count), before, strict=True)))
        assert kernel.ok("print('whole')").stdout == "whole\n"
