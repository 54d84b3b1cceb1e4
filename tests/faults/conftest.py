from tests.kernels import kernel, shared_kernel
from tests.sessions import desk, start

__all__ = ["desk", "kernel", "shared_kernel", "start"]
