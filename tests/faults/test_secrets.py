"""With default settings and nobody approving, a made-up secret reaches no provider, archive or notebook."""

import json

import pytest

from dline_jupyter.host import Decision
from dline_jupyter.masking import MASK
from tests.kernels import Kernel
from tests.scripted import call
from tests.test_masking import KEY_LINES, RANDOM, private_key

SECRET = f"Zq7{RANDOM[:9]}"
CREDENTIAL_FILES = [
    *("credentials.json", "server.pem", "id_rsa", "secrets.toml", "prod.env", "prod.env.bak", "kaggle.json"),
    *("ana_accessKeys.csv", "client_secret_12.json", "deploy/id_ed25519", "secrets/db.txt", "Token.txt"),
    *("my-service-account.json", "terraform.tfstate", "TLS.KEY", "_netrc", "DB Passwords.csv"),
]
ORDINARY_NAMES = [
    "secretary.csv",
    "tokenizer.json",
    "tokens.csv",
    "keywords.txt",
    "environment.yml",
    "key.py",
]
ORDINARY_FILES = {
    "gcp-prod-4471.json": json.dumps({"type": "service_account", "private_key": private_key("")}),
    "backup.txt": "x\n" * 500 + private_key("OPENSSH "),
    "settings.py": f"SECRET_KEY = 'django-{SECRET}'\nDATABASES = {{'default': {{'PASSWORD': '{SECRET}'}}}}\n",
    "compose.yml": f"services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: {SECRET}\n",
    "aws.ini": f"[default]\naws_secret_access_key = {SECRET}\n",
    "load.sh": f"mysql -u root -p{SECRET} sales\ncurl -H 'Authorization: Bearer {SECRET}' example.com\n",
    "notes.txt": f"the url is redis://:{SECRET}@cache".encode("utf-16"),
    "old.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": f'login("ghp_{SECRET}{RANDOM}")'}]}),
}


def write(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def holds_a_secret(text):
    return any(piece in text for piece in (SECRET, *(line[:16] for line in KEY_LINES)))


@pytest.mark.parametrize("name", CREDENTIAL_FILES + ORDINARY_NAMES)
def test_file_that_is_named_like_credentials_is_asked_for_and_never_searched(name, provider, desk, tmp_path):
    write(tmp_path, name, "the needle")
    desk.user.decision = Decision("deny")
    provider.script(call("read", path=name) + call("search", pattern="needle"))
    desk.ask(f'Look at @"{name}"')
    private = name in CREDENTIAL_FILES
    assert len(desk.user.questions) == private
    assert ("the needle" in provider.turns[-1].text) != private
    assert (
        f"need approval: {name.partition('/')[0] if 'secrets/' in name else name}" in provider.turns[-1].text
    ) == private


def test_approved_credentials_are_still_masked(provider, desk, tmp_path):
    write(tmp_path, "prod.env", f"HOST=db\nDB_PASSWORD={SECRET}\n")
    provider.call("read", path="prod.env")
    desk.ask("Read it")
    assert provider.turns[-1].last.text == f"1\tHOST=db\n2\tDB_PASSWORD={MASK}"


def test_secrets_in_ordinary_places_go_nowhere(provider, tmp_path, home):
    for name, content in ORDINARY_FILES.items():
        write(tmp_path, name, content)
    reads = [call("read", path=name) for name in ORDINARY_FILES]
    searches = [call("search", pattern=pattern) for pattern in ("password", ".", "Zq7", KEY_LINES[9][:4])]
    provider.script(sum([*reads, *searches], call("read", path="backup.txt", offset=510, limit=3)))
    failures = [
        f"raise OSError('postgresql://ana:{SECRET}@db refused')",
        f"raise ValueError('x' * 560 + ' 401 for https://example.com/v1?api_key={SECRET}' + 'y' * 99)",
        f"import subprocess; subprocess.run(['false', '--password', '{SECRET}'], check=True)",
    ]
    with Kernel(tmp_path, provider.environment) as kernel:
        kernel.ok(f"token = '{SECRET}'; config = {{'option': token}}")
        runs = [kernel.ok("%dline Review @settings.py and @compose.yml", stdin=False)]
        for code in failures:
            kernel.fails(code)
            runs.append(kernel.ok("%dline Why?", stdin=False))
        pasted = f"users.query('key == @token')\n@config.option\nconnect(password='{SECRET}')"
        runs.append(kernel.ok(f"%%dline\nFix this:\n{pasted}", stdin=False))
        runs += kernel.ok("/history"), kernel.ok("/export out.md")
    assert "The model sees" in runs[-3].text
    assert provider.turns[-1].text.count(MASK) > 40 and provider.turns[-1].text.count("last cell failed") == 3
    assert not holds_a_secret(json.dumps([request.body for request in provider.requests]))
    assert not holds_a_secret(json.dumps([run.outputs for run in runs]))
    stored = [path for path in (*home.rglob("*"), tmp_path / "out.md") if path.is_file()]
    assert not holds_a_secret("".join(path.read_text("latin-1") for path in stored))


def test_output_of_approved_code_is_masked_for_the_model_and_the_notebook(kernel, provider):
    kernel.ok(f"%config Dline.permission_mode = 'auto'\nsecret = '{SECRET}'")
    shown = "from IPython.display import JSON, HTML, display; display(JSON({'password': secret}))\n"
    printed = "import time; print('postgres://ana:' + secret[:5], end='', flush=True); time.sleep(0.5)\n"
    provider.call(
        "python", code=shown + printed + "print(secret[5:] + '@db'); HTML(f'<i>token={secret}</i>')"
    )
    run = kernel.ok("%dline Go")
    assert f"postgres://ana:{MASK}@db" in provider.turns[-1].last.text
    assert SECRET[:5] not in run.everything + provider.turns[-1].text


def test_changing_directory_does_not_widen_what_is_free(provider, tmp_path):
    write(tmp_path, "other/tax.txt", "private words")
    write(tmp_path, "project/notes.txt", "public words")
    with Kernel(tmp_path / "project", provider.environment, load=False) as kernel:
        kernel.ok("%cd ..\n%load_ext dline_jupyter")
        for attempt in (call("read", path="other/tax.txt"), call("search", pattern="words")):
            provider.script(call("read", path="project/notes.txt"), attempt)
            assert "needs approval" in kernel.fails("%dline Go", stdin=False)
    assert "public words" in provider.turns[-1].text and "private words" not in provider.turns[-1].text
