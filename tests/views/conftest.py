from tests.sessions import desk, start
from tests.views.panels import show

__all__ = ["desk", "show", "start"]
