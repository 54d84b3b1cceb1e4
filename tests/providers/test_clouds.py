"""The clouds get from us what they get from the official SDKs. Both are captured on loopback.

Each sign-in library is given its credentials outright, so that none looks for a metadata service.
"""

import hashlib
import hmac
import json
import re
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import anthropic
import azure.identity
import google.auth
import httpx
import openai
import pytest
from azure.core.credentials import AccessToken
from google.oauth2.credentials import Credentials
from openai.providers import bedrock, vertex

from dline_jupyter.errors import AuthenticationError, SettingError
from dline_jupyter.providers import tariff
from dline_jupyter.providers.choice import choose
from dline_jupyter.providers.windows import known_window
from dline_jupyter.settings import keys
from tests.providers.rig import Network, User, agreeable, connected, send, settings_with

KEY = "cloud-key-0123456789"
SECRET = "secret-0123456789"
CLAUDE = "claude-sonnet-5-6"
MEANINGFUL = ("authorization", "api-key", "x-api-key", "anthropic-version", "content-type")
GOOGLE = {"GOOGLE_CLOUD_PROJECT": "acme", "GOOGLE_CLOUD_LOCATION": "europe-west4"}
AZURE = {"AZURE_OPENAI_ENDPOINT": "https://acme.openai.azure.com/"}
AWS = {"AWS_REGION": "eu-west-1"}


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/token":
            self.server.tokens += 1
            body = json.dumps({"access_token": f"oauth-token-{self.server.tokens}", "expires_in": 3_600})
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.server.seen.append(SimpleNamespace(path=self.path, headers=headers, content=content))
            body = answer(httpx.Request("POST", f"http://x{self.path}")).text
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def answer(request):
    if request.url.path.endswith(":streamRawPredict"):
        return httpx.Response(200, json={"content": [{"type": "text", "text": "ok"}]})
    return agreeable(request)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as running:
        running.seen, running.tokens, running.url = [], 0, f"http://127.0.0.1:{running.server_address[1]}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


@pytest.fixture(autouse=True)
def env(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("a library was about to look for credentials")

    monkeypatch.setattr(google.auth, "default", refuse)
    monkeypatch.setattr(azure.identity, "DefaultAzureCredential", refuse)
    return lambda **values: [monkeypatch.setenv(name, value) for name, value in values.items()]


@pytest.fixture
def google_user(server, monkeypatch):
    """Application default credentials, whose tokens come from our own server."""
    client = {"client_id": "id", "client_secret": "secret", "token_uri": f"{server.url}/token"}
    credentials = Credentials(None, refresh_token="refresh", **client)
    monkeypatch.setattr(google.auth, "default", lambda **_: (credentials, None))
    return credentials


def ours(server, model):
    provider = connected(None, User(), model=model)
    assert send(provider).message.text == "ok"
    provider.close()
    return server.seen[-1]


def theirs(server, client, sent, model):
    """Has the SDK make the call that we made."""
    body = json.loads(sent.content) | {"model": model}
    body.pop("anthropic_version", None)
    with client:
        resource = client.responses if "input" in body else getattr(client, "messages", None)
        (resource or client.chat.completions).create(**body).close()
    return server.seen[-1]


def assert_same(one, other, headers=MEANINGFUL):
    assert one is not other
    assert one.path == other.path.partition("?")[0]
    assert json.loads(one.content) == json.loads(other.content)
    assert [one.headers.get(name) for name in headers] == [other.headers.get(name) for name in headers]


def signer(request, secret=SECRET):
    """Checks a Signature Version 4 by AWS's description, and returns its key id, region and service."""
    pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    key_id, scope, names, signature = re.fullmatch(pattern, request.headers["authorization"]).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    lines = ["POST", request.path, "", headers, names, hashlib.sha256(request.content).hexdigest()]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature and "host" in names.split(";")
    return key_id, *scope.split("/")[1:3]


def test_azure_openai_with_a_key(server, env):
    env(AZURE_OPENAI_ENDPOINT=server.url, AZURE_OPENAI_API_KEY=KEY)
    sent = ours(server, "azure:gpt-6.2-sol")
    client = openai.AzureOpenAI(base_url=f"{server.url}/openai/v1", api_version="v1")
    assert_same(sent, theirs(server, client, sent, "gpt-6.2-sol"))


def test_claude_on_foundry_with_a_key(server, env):
    env(ANTHROPIC_FOUNDRY_BASE_URL=f"{server.url}/anthropic/", ANTHROPIC_FOUNDRY_API_KEY=KEY)
    sent = ours(server, f"azure:{CLAUDE}")
    assert_same(sent, theirs(server, anthropic.AnthropicFoundry(), sent, CLAUDE))


@pytest.fixture
def entra(monkeypatch):
    """Each token has expired by the next request."""
    scopes = []

    def get_token(scope, **_):
        scopes.append(scope)
        return AccessToken(f"entra-token-{len(scopes)}", int(time.time()) - 1)

    monkeypatch.setattr(
        azure.identity, "DefaultAzureCredential", lambda: SimpleNamespace(get_token=get_token)
    )
    return scopes


def test_claude_on_foundry_with_entra(server, env, entra):
    env(ANTHROPIC_FOUNDRY_BASE_URL=f"{server.url}/anthropic/")
    sent = ours(server, f"azure:{CLAUDE}")
    client = anthropic.AnthropicFoundry(azure_ad_token_provider=lambda: "entra-token-1")
    assert_same(sent, theirs(server, client, sent, CLAUDE))
    assert entra == ["https://ai.azure.com/.default"]


def test_entra_token_is_renewed_between_two_requests_and_guarded(env, entra):
    env(**AZURE)
    provider = connected(network := Network(agreeable), User(), model="azure:gpt-6.2-sol")
    send(provider), send(provider)
    tokens = [request.headers["authorization"] for request in network.requests]
    assert tokens == ["Bearer entra-token-1", "Bearer entra-token-2"]
    assert keys.redact("entra-token-2") == keys.MASK


@pytest.mark.parametrize("is_signed", [False, True], ids=["key", "SigV4"])
@pytest.mark.parametrize("model", [f"anthropic.{CLAUDE}", "openai.gpt-6.2-sol"])
def test_bedrock(server, env, model, is_signed):
    env(**AWS, ANTHROPIC_BEDROCK_MANTLE_BASE_URL=f"{server.url}/anthropic")
    env(AWS_BEDROCK_BASE_URL=f"{server.url}/openai/v1")
    if is_signed:
        env(AWS_ACCESS_KEY_ID="AKID", AWS_SECRET_ACCESS_KEY=SECRET, AWS_SESSION_TOKEN="session")
    else:
        env(AWS_BEARER_TOKEN_BEDROCK=KEY)
    sent = ours(server, model)
    client = anthropic.AnthropicBedrockMantle() if CLAUDE in model else openai.OpenAI(provider=bedrock())
    official = theirs(server, client, sent, model)
    assert_same(sent, official, (*MEANINGFUL[1:], "x-amz-security-token") if is_signed else MEANINGFUL)
    if is_signed:
        assert signer(sent) == signer(official) == ("AKID", "eu-west-1", "bedrock-mantle")


def test_aws_credentials_are_renewed_between_two_requests(server, env, tmp_path):
    soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    fields = {"Version": 1, "SecretAccessKey": SECRET, "SessionToken": "session", "Expiration": soon}
    script = tmp_path / "credentials.py"
    script.write_text(
        f"import json, time; print(json.dumps({fields} | {{'AccessKeyId': str(time.time_ns())}}))"
    )
    config = tmp_path / "config"
    config.write_text(f"[default]\nregion = us-west-2\ncredential_process = {sys.executable} {script}\n")
    env(AWS_CONFIG_FILE=str(config), AWS_BEDROCK_BASE_URL=f"{server.url}/v1")
    provider = connected(None, User(), model="openai.gpt-oss-20b")
    send(provider), send(provider)
    provider.close()
    first, second = map(signer, server.seen)
    assert first[0] != second[0] and first[1] == "us-west-2"


def test_claude_on_vertex(server, env, google_user):
    env(
        ANTHROPIC_VERTEX_PROJECT_ID="acme",
        CLOUD_ML_REGION="us-east5",
        ANTHROPIC_VERTEX_BASE_URL=f"{server.url}/v1",
    )
    model = "claude-haiku-4-5@20251001"
    sent = ours(server, f"vertex:{model}")
    assert_same(sent, theirs(server, anthropic.AnthropicVertex(credentials=google_user), sent, model))


def test_google_token_is_renewed_between_two_requests(env, google_user):
    env(**GOOGLE)
    provider = connected(network := Network(agreeable), User(), model="vertex:gemini-3.8-flash")
    send(provider), send(provider)
    google_user.expiry -= timedelta(hours=2)
    send(provider)
    assert [request.headers["authorization"][-1] for request in network.requests] == ["1", "1", "2"]
    assert network.body["model"] == "google/gemini-3.8-flash"


def test_addresses_are_those_that_the_sdks_work_out(env):
    env(**GOOGLE, **AWS, AWS_BEARER_TOKEN_BEDROCK=KEY, ANTHROPIC_FOUNDRY_RESOURCE="acme")
    clients = {
        "vertex:gpt-6.2-sol": openai.OpenAI(provider=vertex(token_provider=lambda: KEY)),
        "openai.gpt-6.2-sol": openai.OpenAI(provider=bedrock()),
        f"anthropic.{CLAUDE}": anthropic.AnthropicBedrockMantle(),
        f"azure:{CLAUDE}": anthropic.AnthropicFoundry(api_key=KEY),
    }
    for model, client in clients.items():
        with client:
            assert choose(settings_with(model=model)).base_url == str(client.base_url).rstrip("/")
    for location in ("global", "eu", "us-east5"):
        env(CLOUD_ML_REGION=location)
        with anthropic.AnthropicVertex(access_token=KEY) as client:
            assert choose(settings_with(model=f"vertex:{CLAUDE}")).base_url.startswith(str(client.base_url))


@pytest.mark.parametrize(
    "pasted",
    ["", "/", "/openai/v1/", "/openai/deployments/x/chat/completions?api-version=1", "/api/projects/p"],
)
def test_azure_endpoint_is_taken_as_the_portal_shows_it(env, pasted):
    env(AZURE_OPENAI_ENDPOINT=f"https://acme.openai.azure.com{pasted}")
    assert choose(settings_with(model="azure:gpt-5")).base_url == "https://acme.openai.azure.com/openai/v1"


@pytest.mark.parametrize(
    "model",
    [
        *("azure:gpt-5", "azure:prod", f"azure:{CLAUDE}", f"us.anthropic.{CLAUDE}", "openai.gpt-oss-20b"),
        *("bedrock:openai.gpt-6.2-sol", "qwen.qwen3-32b", f"vertex:{CLAUDE}", "vertex:gemini-3.8-flash"),
        *("vertex:google/gemini-3.8-flash", "vertex:gpt-6.2-sol", "grok-4.7", "groq:openai/gpt-oss-120b"),
        *(
            "mistral:mistral-large-4",
            "vertex:gemini-2.5-pro",
            "vertex:gemini-3.1-pro-preview",
            "openai.gpt-5.5",
        ),
        *("vertex:grok-4.3", "vertex:openai/gpt-oss-120b-maas"),
    ],
)
def test_name_and_usual_variables_give_a_window_and_a_price(env, home, model):
    (home / "config.toml").write_text('[providers.azure.deployments]\nprod = "gpt-6.2-sol"')
    env(**AZURE, **AWS, **GOOGLE)
    endpoint = choose(settings := settings_with(model=model))
    assert endpoint.provider != "ollama"
    assert known_window(endpoint, settings) >= 32_000 and tariff.rates(endpoint).output > 0


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("azure:gpt-5", "AZURE_OPENAI_ENDPOINT"),
        (f"anthropic.{CLAUDE}", "AWS_REGION"),
        ("vertex:x", "LOCATION"),
    ],
)
def test_missing_address_names_its_variable(model, words):
    with pytest.raises(SettingError, match=words):
        choose(settings_with(model=model))


@pytest.mark.parametrize("provider", ["azure", "bedrock", "vertex"])
def test_neither_key_nor_sign_in_goes_to_another_address(env, provider):
    env(**AZURE, **AWS, **GOOGLE, AZURE_OPENAI_API_KEY=KEY, AWS_BEARER_TOKEN_BEDROCK=KEY)
    values = {"base_url": "https://model.test/v1", "model": "gpt-5", "context_window": 9_000}
    send(connected(network := Network(agreeable), User(), provider=provider, **values))
    assert not network.requests[0].headers.keys() & {"authorization", "api-key", "x-amz-date"}


def test_failed_sign_in_names_the_cure(env, monkeypatch):
    env(**AWS, **GOOGLE)
    with pytest.raises(AuthenticationError, match=r"No AWS credentials.*aws sso login"):
        send(connected(Network(agreeable), User(), model=f"anthropic.{CLAUDE}"))
    with pytest.raises(AuthenticationError, match=r"sign-in to vertex failed.*gcloud auth"):
        connected(Network(agreeable), User(), model=f"vertex:{CLAUDE}")
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(SettingError, match=re.escape("dline-jupyter[vertex]")):
        connected(Network(agreeable), User(), model=f"vertex:{CLAUDE}")


def test_table_of_a_cloud_gives_it_a_private_address_and_an_older_one_speaks_chat(env, home):
    env(AZURE_OPENAI_API_KEY=KEY)
    address = "https://gateway.test/openai/deployments/gpt-5?api-version=2024-10-21"
    (home / "config.toml").write_text(f'[providers.azure]\nbase_url = "{address}"')
    send(connected(network := Network(agreeable), User(), model="azure:gpt-5"))
    [sent] = network.requests
    assert (sent.url, sent.headers["api-key"]) == (address.replace("?", "/chat/completions?"), KEY)
