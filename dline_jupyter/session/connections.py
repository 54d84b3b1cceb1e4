"""The open connections to models."""

import os
import threading
from dataclasses import dataclass

from dline_jupyter import forks
from dline_jupyter.events import Listener
from dline_jupyter.host import Host
from dline_jupyter.providers import connection
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.settings import Dline, config

CONNECTION_SETTINGS = ("provider", "model", "base_url", "protocol", "context_window", "max_output_tokens")


@dataclass(frozen=True)
class _Open:
    provider: connection.Provider
    basis: object


class Connections:
    """Owns one connection for the chosen model, and one for each that a call has named in its place.

    Wherever `model` is empty, it means the chosen one.
    """

    def __init__(self, settings: Dline, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._open: dict[str, _Open] = {}
        self._lock = threading.RLock()
        forks.renew(self)

    def known(self, model: str = "") -> tuple[Endpoint | None, int | None]:
        """The model and its window, as far as they are known without connecting."""
        settings = self._settings_for(model)
        if (found := self._open.get(model)) and found.basis == _basis(settings):
            return found.provider.endpoint, found.provider.limits.window
        endpoint = connection.choose(settings)
        window = connection.known_window(endpoint, settings) if endpoint else None
        return endpoint, window or settings.context_window or None

    def connect(self, emit: Listener, model: str = "") -> connection.Provider:
        """The open connection if it still suits the settings, or else a new one."""
        settings = self._settings_for(model)
        with self._lock:
            found = self._open.get(model)
            if found and found.basis == _basis(settings) and connection.is_live(found.provider):
                return found.provider
            if found:
                self._open.pop(model).provider.close()
            provider = connection.connect(settings, self._host, emit)
            self._open[model] = _Open(provider, _basis(settings))
            return provider

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].provider.close()

    def after_fork(self) -> None:
        """Connect anew: on a socket that is shared with other processes, any of them may get the reply."""
        self._lock = threading.RLock()
        self._open = {}

    def _settings_for(self, model: str) -> Dline:
        return self._settings.with_model(model) if model else self._settings


def _basis(settings: Dline) -> object:
    """All that a connection rests on. The endpoint holds its key and its cloud's address."""
    endpoint = connection.choose(settings)
    templates = " ".join(endpoint.headers.values()) if endpoint else ""
    chosen = [getattr(settings, name) for name in CONNECTION_SETTINGS]
    return chosen, endpoint, [os.environ.get(name) for name in config.VARIABLE.findall(templates)]
