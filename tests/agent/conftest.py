from tests.sessions import desk, start

__all__ = ["desk", "start"]
