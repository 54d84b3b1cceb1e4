"""The `subagent` tool: a reader with a context of its own, of which only the answer returns."""

from dataclasses import replace
from typing import Annotated

import msgspec

from dline_jupyter.agent import recall, registry
from dline_jupyter.agent.conversation import Conversation
from dline_jupyter.agent.job import Job, job_of
from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.prompts import SUBAGENT_SYSTEM
from dline_jupyter.agent.round import Report, digest
from dline_jupyter.archive.entries import Prompt
from dline_jupyter.archive.tree import Tree, title_of
from dline_jupyter.context import tokens
from dline_jupyter.errors import CompactionError, LimitReached, ProviderError
from dline_jupyter.events import CallFinished, CallStarted, CompactionStarted, Event
from dline_jupyter.messages import Call, Message
from dline_jupyter.threads import Inbox
from dline_jupyter.tools.arguments import typed_tool
from dline_jupyter.tools.base import Action, Scope, ToolError
from dline_jupyter.tools.kit import READ_ONLY

LARGEST_ANSWER_TOKENS = 4_000  # about what the preview of a result holds
SHARE = "[Your final answer may take about {} tokens.]"


class Arguments(msgspec.Struct):
    task: Annotated[str, msgspec.Meta(min_length=1, description="The whole task: it sees nothing else.")]


class Subagent:
    def __init__(self, parent: Job, task: str, scope: Scope) -> None:
        self._task, self._scope = task, scope
        self._evidence: list[tuple[Call, str]] = []
        self._told = self._share()
        tree = parent.conversation.tree
        self._job = replace(
            parent,
            conversation=Conversation(Tree(tree.database, parent=tree.id)),
            system=SUBAGENT_SYSTEM,
            tools={tool.definition.name: tool for tool in (*READ_ONLY, recall.TOOL)},
            inbox=Inbox(),
            emit=self._hear,
            variables=list,
            purpose="subagent",
        )

    def run(self) -> Report:
        job, message = self._job, Message("user", f"{self._task}\n\n{SHARE.format(self._told)}")
        with job.conversation.tree.writing():
            job.get_ready()
            job.prompt = job.conversation.append(Prompt(message, tokens.of_message(message), self._task)).id
        try:
            answer = Loop(job, before_step=self._tell_share).run()
        except (ProviderError, LimitReached, CompactionError) as error:
            raise ToolError(f"The subagent did not finish: {error}") from None
        return Report(answer, evidence=tuple(self._evidence))

    def _share(self) -> int:
        share = self._scope.share()
        return LARGEST_ANSWER_TOKENS if share is None else min(share, LARGEST_ANSWER_TOKENS)

    def _tell_share(self) -> None:
        """The share grows as other calls return with less than theirs."""
        if (share := self._share()) > 1.25 * self._told:
            self._told = share
            self._job.conversation.note(SHARE.format(share))

    def _hear(self, event: Event) -> None:
        match event:
            case CallStarted():
                self._scope.on_output(f"{event.title}\n")
            case CallFinished() if event.call.name != "recall" and event.status == "finished":
                self._evidence.append((event.call, digest(event.outcome)))
            case CompactionStarted():
                self._scope.on_output("compacting its context\n")
        if isinstance(event, CallStarted | CallFinished):
            for warning in registry.notify(event):
                self._scope.on_output(f"{warning}\n")


def _prepare(arguments: Arguments, scope: Scope) -> Action:
    task = arguments.task
    title, detail = f"Subagent: {title_of(task)}", task * (task != title_of(task))
    return Action("free", title, lambda: Subagent(job_of(scope), task, scope).run(), detail)


TOOL = typed_tool(
    "subagent",
    "Hand a self-contained reading or searching task to an assistant with its own context. It can only read "
    "and search files, and only its answer returns. Call it several times in one reply to work in parallel.",
    Arguments,
    _prepare,
    replay="keep",
)
