"""What the conversations of one kernel share: the archive, the models, the tools and what was allowed."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakSet

from dline_jupyter import forks
from dline_jupyter.agent import instructions
from dline_jupyter.agent.agents import Agents
from dline_jupyter.agent.instructions import Instructions
from dline_jupyter.agent.loop import Loop
from dline_jupyter.agent.permissions import Grants, Permissions
from dline_jupyter.agent.prompts import SHORT_SYSTEM, SYSTEM
from dline_jupyter.agent.setup import set_up
from dline_jupyter.agent.sizing import policy_of
from dline_jupyter.agent.terms import USUAL_TERMS, TurnTerms
from dline_jupyter.agent.toolbox import Toolbox
from dline_jupyter.archive.database import Database
from dline_jupyter.concurrency import Cancel, Inbox
from dline_jupyter.context.budget import SMALL_WINDOW_TOKENS, divide
from dline_jupyter.conversation.conversation import Conversation
from dline_jupyter.events import Listener
from dline_jupyter.host import Host
from dline_jupyter.messages import Outcome
from dline_jupyter.model import Model
from dline_jupyter.providers import embedded
from dline_jupyter.providers.catalogue import KEY_VARIABLES
from dline_jupyter.session import registry
from dline_jupyter.session.connections import Connections
from dline_jupyter.settings import Dline, folders, keys
from dline_jupyter.tools import builtin
from dline_jupyter.tools.base import Tool
from dline_jupyter.undo.journal import Journal
from dline_jupyter.undo.journals import Journals

if TYPE_CHECKING:
    from dline_jupyter.tools.mcp.servers import Servers


class Runtime:
    """Owns what outlives a conversation. A kernel has one, which its magics and `ask()` share."""

    def __init__(self, settings: Dline, host: Host) -> None:
        self.settings = settings
        self.host = host
        self.database = Database(folders.data_folder())
        self.grants = Grants(settings)
        self.journals = Journals(host, settings)
        self.connections = Connections(settings, host)
        self._servers: Servers | None = None
        self._server_tools: list[Tool] = []
        self._conversations: WeakSet[Conversation] = WeakSet()  # any may have a summary on its way
        self._lock = threading.RLock()
        forks.renew(self)
        for variable in KEY_VARIABLES:
            keys.guard_variable(variable)

    def refresh(self) -> None:
        """Follow the config file and the environment."""
        with self._lock:
            self.settings.refresh()
            if self.database.path.parent != folders.data_folder() or self.database.was_moved():
                self.database.close()
                self.database = Database(folders.data_folder())

    def instructions(self) -> list[Instructions]:
        return instructions.read(self.host.starting_folder)

    def equipment(self, window: int | None) -> tuple[str, dict[str, Tool]]:
        """The system prompt and the tools that suit a model with this window."""
        budget = divide(window, policy_of(self.settings))
        small = budget is not None and budget.window < SMALL_WINDOW_TOKENS
        tools = builtin.offered(small=small, has_page=not small and self.host.notebook() is not None)
        tools += [*self._server_tools, *registry.TOOLS.values()]
        return SHORT_SYSTEM if small else SYSTEM, {tool.name: tool for tool in tools}

    def agent(
        self,
        conversation: Conversation,
        standing: Sequence[Instructions],
        emit: Listener,
        cancel: Cancel,
        journal: Journal | None = None,
        terms: TurnTerms = USUAL_TERMS,
    ) -> tuple[Loop, Callable[[], None]]:
        """Connect. Returns a loop for this thread, and a function that sets the conversation up for it."""
        provider = self.connections.connect(emit, terms.model)
        if terms.has_tools:
            self._start_servers(emit)
        system, tools = self.equipment(provider.limits.window)
        if terms.tools is not None:  # one that is asked for by name is offered in a small window too
            tools = terms.chosen_tools(self.equipment(None)[1] | tools)
        system = terms.system_prompt(system)
        budget = divide(provider.limits.window, policy_of(self.settings))
        instructions.check_size(standing, budget.window if budget else None)
        rules = instructions.for_system_prompt(standing)
        self._conversations.add(conversation)
        model = Model(provider, self.database, conversation.id)
        agents = Agents(model, self.settings, self.host, self.grants, registry.notify, cancel, journal, rules)
        prepare = partial(set_up, conversation, provider.endpoint.origin, system + rules, tools.values())
        return agents.loop(conversation, tools, emit), prepare

    def connected(self, conversation: str, emit: Listener) -> Model:
        """The model alone. Its requests are charged to this conversation."""
        return Model(self.connections.connect(emit), self.database, conversation)

    def toolbox(
        self, conversation: Conversation, emit: Listener, cancel: Cancel, journal: Journal | None
    ) -> Toolbox:
        """The tools alone, for a replay, which needs no model."""
        self._start_servers(emit)
        return Toolbox(
            tools=self.equipment(None)[1],
            permissions=Permissions(self.settings, self.grants, self.host.approve),
            host=self.host,
            tree=conversation.tree,
            outputs=folders.outputs_folder(conversation.id),
            sees_images=lambda: False,
            delegate=lambda task, scope: Outcome(
                "What this subagent read has changed. Call it again.", is_error=True
            ),
            emit=emit,
            cancel=cancel,
            inbox=Inbox(),
            journal=journal,
        )

    def model_at_hand(self) -> str:
        """The name of the model that is set, or else of the embedded one if it needs no download."""
        endpoint = self.connections.known()[0]
        if not endpoint or not (self.settings.model or self.settings.provider or embedded.is_downloaded()):
            return ""
        return endpoint.model

    def close(self) -> None:
        for conversation in list(self._conversations):
            conversation.drop_preparation()
        self.journals.close()
        if self._servers:
            self._servers.close()
        self.connections.close()
        self.database.close()

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self._servers = None
        self._conversations = WeakSet()

    def _start_servers(self, emit: Listener) -> None:
        if self.settings.file.mcp or self._servers:
            from dline_jupyter.tools.mcp.servers import Servers

            with self._lock:
                self._servers = self._servers or Servers()
                self._server_tools = self._servers.tools(self.settings.file.mcp, emit)
