import IPython
import pytest


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("%dline /res", ["%dline /restore", "%dline /resume"]),
        ("/auto", ["/autocompact"]),
        ("%autocompact ec", ["%autocompact economy"]),
        ("/autocompact --mi", ["/autocompact --min-reserve"]),
        ("x = 1\n%context j", ["x = 1\n%context json"]),
        ("/config perm", ["/config permission_mode="]),
        ("/config permission_mode=acc", ["/config permission_mode=accept-edits"]),
        ("/config theme=dark status_line=model,ti", ["/config theme=dark status_line=model,time"]),
        ("/config provider=anth", ["/config provider=anthropic"]),
        ("/effort h", ["/effort high"]),
        ("%dline plot @sal", ["%dline plot @sales", "%dline plot @sales.csv"]),
        ("%%dline\nlook at\n(@data/r", ["%%dline\nlook at\n(@data/raw.csv"]),
        ("sales.bit_len", ["sales.bit_length"]),
        ("%config Dline.max_st", ["%config Dline.max_steps"]),
    ],
)
def test_completion(kernel, typed, expected):
    kernel.ok("sales = 1")
    (kernel.directory / "data").mkdir()
    (kernel.directory / "data/raw.csv").touch()
    (kernel.directory / "sales.csv").touch()
    offered = sorted(kernel.complete(typed))
    if IPython.version_info < (8, 6):  # it can't be told to leave out its own
        offered = [each for each in offered if each in expected]
    assert offered == expected
