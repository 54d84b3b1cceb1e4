"""Threads, forks and tasks: each gets its own output and its own answer."""

import re

import pytest

from tests.kernels import Kernel
from tests.scripted import call, say

ROWS = [f"row{number}" for number in range(12)]
SETUP = "import asyncio, logging, subprocess, sys, threading, time\nfrom dline_jupyter import ask"


@pytest.fixture(autouse=True)
def auto(kernel, monkeypatch):
    monkeypatch.setenv("DLINE_PERMISSION_MODE", "auto")
    kernel.ok(f"%config Dline.permission_mode = 'auto'\n{SETUP}")


def result(provider):
    return provider.turns[-1].last.text


def answer_rows(provider, outer=""):
    """Each row's code assigns the same name, and reads it back in a later call."""

    def respond(request):
        prompt = request.messages[0].text.rpartition("\n")[2]
        results = [message.text for message in request.messages if message.call_id]
        if not re.fullmatch(r"row\d+", prompt):
            return say("Done.") if results else call("python", code=outer)
        steps = [f"import time; mine = {prompt!r}; time.sleep(0.02); print(mine)", "print(mine)"]
        return call("python", code=steps[len(results)]) if len(results) < 2 else say("".join(results))

    provider.respond = respond
    return [f"{row}\n{row}\n" for row in ROWS]


@pytest.mark.parametrize(
    "speak",
    [
        "print('mine' + 'own')",
        "print('mine' + 'own', file=sys.stderr)",
        "log.warning('mine' + 'own')",
        "display({'text/plain': 'mine' + 'own'}, raw=True)",
        "subprocess.run(['printf', '%s%s\\\\n', 'mine', 'own'])",
    ],
)
def test_users_own_thread_keeps_its_output(speak, kernel, provider):
    provider.call("python", code="go.set(); own.join(); log.warning('theirs'); time.sleep(0.5)")
    run = kernel.ok(
        "log = logging.Logger('x'); log.addHandler(logging.StreamHandler()); go = threading.Event()\n"
        f"own = threading.Thread(target=lambda: go.wait() and {speak}); own.start()\n"
        "%dline Go"
    )
    assert result(provider) == "theirs\n"
    assert any(
        "mineown" in output.get("text", output.get("data", {}).get("text/plain")) for output in run.outputs
    )


def test_threads_and_pools_that_the_code_uses_print_to_the_model(kernel, provider):
    kernel.ok("from concurrent.futures import ThreadPoolExecutor as Pool; pool = Pool(1); pool.submit(int)")
    code = "t = threading.Thread(target=print, args=['a']); t.start(); t.join()\n"
    provider.call(
        "python", code=code + "pool.submit(print, 'b').result(); await asyncio.to_thread(print, 'c')"
    )
    assert kernel.ok("%dline Go").stdout == ""
    assert result(provider) == "a\nb\nc\n"


def test_cells_print_fail_and_ask_normally_while_a_thread_runs_code(kernel, provider):
    provider.call("python", code="print('before'); began.set(); go.wait(); print('after')")
    kernel.ok(
        "began, go = threading.Event(), threading.Event()\n"
        "t = threading.Thread(target=ask, args=['Go']); t.start(); began.wait();"
    )
    assert kernel.ok("print('own'); display('shown'); 42").text.split() == ["own", "'shown'", "42"]
    assert "ZeroDivisionError" in kernel.fails("1 / 0")
    assert "Done." in kernel.ok("%dline Meanwhile").text
    assert kernel.ok("print('a'); go.set(); t.join(); print('b')").stdout == "a\nb\n"
    assert result(provider) == "before\nafter\n"
    assert kernel.ok("print(type(sys.stdout).__name__)").stdout == "OutStream\n"


def test_thread_pool_gives_each_row_its_own_answer(kernel, provider):
    expected = answer_rows(provider)
    kernel.ok("from concurrent.futures import ThreadPoolExecutor")
    assert kernel.value(f"[a.text for a in ThreadPoolExecutor(6).map(ask, {ROWS})]") == expected


@pytest.mark.parametrize("pool", ["ThreadPoolExecutor(4)", "earlier", "ThreadPool(4)"])
@pytest.mark.parametrize(
    "start", ["%dline Map", "t = threading.Thread(target=ask, args=['Map']); t.start(); t.join()"]
)
def test_agents_own_code_can_map_ask_over_a_pool(pool, start, kernel, provider):
    expected = answer_rows(provider, f"answers = [a.text for a in {pool}.map(ask, {ROWS})]")
    kernel.ok(
        "from concurrent.futures import ThreadPoolExecutor\nfrom multiprocessing.pool import ThreadPool\n"
        "earlier = ThreadPoolExecutor(4); list(earlier.map(time.sleep, [0.05] * 4));"
    )
    kernel.ok(start)
    assert kernel.value("answers") == expected


@pytest.mark.parametrize("pool", ["multiprocessing.get_context('fork').Pool(4)", "ProcessPoolExecutor(4)"])
def test_process_pool_gives_each_row_its_own_answer(pool, provider, tmp_path):
    expected = answer_rows(provider, "1")
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok(f"{SETUP}\nimport multiprocessing\nfrom concurrent.futures import ProcessPoolExecutor")
        kernel.ok("%dline First")
        kernel.ok(f"with {pool} as pool:\n    answers = [a.text for a in pool.map(ask, {ROWS})]")
        assert kernel.value("answers") == expected
        assert "Done." in kernel.ok("%dline Last").text
        assert kernel.value("len(__import__('dline_jupyter').requests())") == len(provider.requests)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_worker_process_keeps_to_the_model_and_the_permissions_chosen_in_the_kernel(
    method, provider, tmp_path
):
    mapping = f"with multiprocessing.get_context({method!r}).Pool(1) as pool:\n    pool.map(ask, ['a'])"
    with Kernel(tmp_path, provider.environment | {"DLINE_PERMISSION_MODE": "auto"}) as kernel:
        kernel.ok(f"{SETUP}\nimport multiprocessing")
        kernel.ok(f"%config Dline.model = 'first'\n{mapping}")
        kernel.ok(f"%config Dline.model = 'second'\n{mapping}")
        assert [request.model for request in provider.turns] == ["first", "second"]
        provider.call("python", code="1")
        kernel.ok("%config Dline.permission_mode = 'ask'")
        assert "nobody to ask" in kernel.fails(mapping)


@pytest.mark.parametrize(
    "code",
    ["with sys.stdout as f: f.write('x')", "print('x', end=''); sys.stdout.close(); sys.stderr = None"],
)
def test_code_cannot_take_the_kernels_streams_away(code, kernel, provider):
    provider.call("python", code=code)
    kernel.ok("%dline Go")
    assert result(provider) == "x"
    assert kernel.ok("print('out'); print('err', file=sys.stderr)").text.split() == ["out", "err"]


def test_await_works_on_the_users_connection_task_and_queue(kernel, provider):
    kernel.ok(
        "import sqlite3; db = sqlite3.connect(':memory:'); inbox = asyncio.Queue()\n"
        "async def double():\n    n = await inbox.get(); print('own' * 2); return 2 * n\n"
        "task = asyncio.ensure_future(double())"
    )
    provider.call("python", code="await inbox.put(21); db.execute('select ?', [await task]).fetchone()")
    queued = kernel.start("%dline Go"), kernel.start("print('next')")
    assert [kernel.finish(run).status for run in queued] == ["ok", "ok"]
    assert result(provider) == "(42,)\n" and queued[1].stdout == "next\n"


def test_pool_of_the_agents_does_not_silence_the_pools_that_come_after_it(provider, tmp_path):
    printing = (
        "with ProcessPoolExecutor(1, multiprocessing.get_context('forkserver')) as pool:\n"
        "    pool.submit(print, 'said', {}, flush=True).result()\n"
    )
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok(f"{SETUP}\nimport multiprocessing\nfrom concurrent.futures import ProcessPoolExecutor")
        provider.call("python", code=printing.format(1))
        kernel.ok("%dline Go")
        assert result(provider) == "said 1\n"
        run = kernel.ok(printing.format(2))
        kernel.until(lambda: "said 2" in run.text)


def test_model_is_told_why_its_own_function_broke_a_pool(provider, tmp_path):
    pool = "ProcessPoolExecutor(1, multiprocessing.get_context('spawn'))"
    provider.call("python", code=f"def double(n): return 2 * n\nlist({pool}.map(double, [1]))")
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok("import multiprocessing\nfrom concurrent.futures import ProcessPoolExecutor")
        kernel.ok("%dline Go")
    assert "can't see a function that was defined in the kernel" in result(provider)
