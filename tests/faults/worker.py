"""Stand-ins for kernels: each line of input forks a process that works until it is done or killed.

Forking from one warm process makes hundreds of restarts affordable. A worker prints its process id, each
step as it finishes, and the parent prints `end` when it is gone.
"""

import json
import os
import sys
import warnings

from dline_jupyter.agent import kernel_news
from dline_jupyter.context import tokens
from dline_jupyter.events import CompactionFinished, CompactionProgress, Replied, TurnFinished
from tests.sessions import Desk, offer, prose


def tell(*words):
    os.write(1, json.dumps(words).encode() + b"\n")


def listen(event):
    match event:
        case Replied():
            tell("reply", event.message.text)
        case CompactionProgress():
            tell("progress", event.stage, event.reused)
        case CompactionFinished():
            tell("checkpoint", event.checkpoint)
        case TurnFinished():
            tell("turn", event.error)


def work(order):
    kernel_news.KERNEL = str(os.getpid())
    offer("dump", lambda arguments, _: prose(json.loads(arguments)["tokens"]))
    desk = Desk(order["notebook"], **order.get("settings", {}))
    desk.listeners.append(listen)
    tell("pid", os.getpid())
    for prompt in order["prompts"]:
        desk.ask(prompt, prompt)
    tell("prompts", desk.prompts)


if __name__ == "__main__":
    tokens.count("Loaded once, for every fork.")
    warnings.simplefilter("ignore", DeprecationWarning)
    for line in sys.stdin:
        if not (pid := os.fork()):
            try:
                work(json.loads(line))
            except BaseException as error:
                tell("error", repr(error))
            os._exit(0)
        # Left unreaped until the next order, so that its id can't pass to another process before a kill.
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        tell("end")
        sys.stdin.readline()
        os.waitpid(pid, 0)
