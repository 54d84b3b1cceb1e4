"""The settings, their file, Dline's folders, and the provider keys."""

from dline_jupyter.settings.live import Dline

__all__ = ["Dline"]
