"""Putting an agent together from its parts."""

from collections.abc import Callable, Mapping

from dline_jupyter.agent import kernel_news, subagent
from dline_jupyter.agent.fitter import Fitter
from dline_jupyter.agent.limits import TurnLimits
from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.permissions import Grants, Permissions
from dline_jupyter.agent.replier import Replier
from dline_jupyter.agent.sizing import NextRequest
from dline_jupyter.agent.summarizer import Summarizer
from dline_jupyter.agent.toolbox import Toolbox
from dline_jupyter.archive.ledger import Purpose
from dline_jupyter.archive.tree import Tree
from dline_jupyter.compaction.brief import Listed
from dline_jupyter.concurrency import Cancel, Inbox
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.events import Event, Listener
from dline_jupyter.host import Host
from dline_jupyter.messages import Outcome
from dline_jupyter.model import Model
from dline_jupyter.providers.base import LOCAL
from dline_jupyter.settings import Dline, folders
from dline_jupyter.tools.base import Scope, Tool
from dline_jupyter.undo.journal import Journal

EMBEDDED_PREVIEW_TOKENS = 400  # it reads about 50 a second


class Agents:
    """Makes the loops of one run, which share its model, limits and approvals. Make it on the run's thread.

    `notify` passes a subagent's events to the user's hooks. `standing` is the text from AGENTS.md.
    """

    def __init__(
        self,
        model: Model,
        settings: Dline,
        host: Host,
        grants: Grants,
        notify: Callable[[Event], list[str]],
        cancel: Cancel,
        journal: Journal | None,
        standing: str,
    ) -> None:
        self._model = model
        self._settings = settings
        self._host = host
        self._notify = notify
        self._cancel = cancel
        self._journal = journal
        self._standing = standing
        self._limits = TurnLimits(settings, model)
        self._inbox = inbox = Inbox()
        self._permissions = Permissions(
            settings, grants, lambda asked: inbox.call(lambda: host.approve(asked), cancel)
        )

    def loop(
        self, conversation: Conversation, tools: Mapping[str, Tool], emit: Listener, purpose: Purpose = "turn"
    ) -> Loop:
        is_main = purpose == "turn"
        cancel = self._cancel
        request = NextRequest(conversation, self._model, self._settings)
        summarizer = Summarizer(request, self._variables if is_main else lambda _: [], emit, cancel)
        overlapping = is_main and not self._model.provider.profile.is_serial
        fitter = Fitter(request, summarizer, emit, overlapping=overlapping)
        replier = Replier(request, fitter, purpose, emit, cancel)
        inbox = self._inbox if is_main else Inbox()
        toolbox = Toolbox(
            tools=tools,
            permissions=self._permissions,
            host=self._host,
            tree=conversation.tree,
            outputs=folders.outputs_folder(self._model.conversation),
            sees_images=lambda: self._model.limits.images,
            delegate=self._delegate,
            emit=emit,
            cancel=cancel,
            inbox=inbox,
            journal=self._journal,
            in_view=conversation.in_view,
            preview_tokens=EMBEDDED_PREVIEW_TOKENS if self._model.endpoint.vendor == LOCAL else None,
        )
        return Loop(conversation, request, fitter, replier, toolbox, self._limits, emit)

    def _delegate(self, task: str, scope: Scope) -> Outcome:
        reader = subagent.Subagent(scope, self._notify, self._standing)
        conversation = Conversation(Tree(scope.tree.database, parent=scope.tree.id))
        return reader.run(task, self.loop(conversation, subagent.TOOLS, reader.hear, "subagent"))

    def _variables(self, conversation: Conversation) -> list[Listed]:
        return (
            []
            if self._settings.kernel_context == "off"
            else kernel_news.for_brief(self._host.variables(), conversation)
        )
