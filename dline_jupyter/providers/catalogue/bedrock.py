"""Amazon Bedrock, through the endpoints that speak Anthropic's and OpenAI's protocols."""

import hashlib
import os
import re
from contextlib import suppress

import httpx

from dline_jupyter.errors import AuthenticationError, SettingError
from dline_jupyter.providers.auth import Flow, as_bearer, signing_in
from dline_jupyter.providers.base import Endpoint
from dline_jupyter.providers.catalogue import anthropic
from dline_jupyter.providers.families import family_of
from dline_jupyter.providers.profile import Cloud, Profile, Route

KEY = "AWS_BEARER_TOKEN_BEDROCK"
SERVICE = "bedrock-mantle"
HOSTS = r"bedrock-mantle\.([a-z0-9-]+)\.api\.aws"
MAKERS = "anthropic|openai|amazon|deepseek|google|meta|minimax|mistral|moonshotai|nvidia|qwen|zai"
REGION_CURE = "Set AWS_REGION."


def _region() -> str:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or ""
    if not region:
        with suppress(ImportError):
            from botocore.session import Session

            with signing_in("bedrock"):
                region = Session().get_config_variable("region") or ""
    if not re.fullmatch("[a-z0-9-]*", region := region.strip()):
        raise SettingError(f"{region} is not the name of an AWS region, as us-east-1 is. {REGION_CURE}")
    return region


def _route(model: str) -> Route:
    family = family_of(model).name
    if family == "claude":
        variable = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"
        path = "/anthropic"
        protocol = "anthropic"
    elif family == "gpt":
        variable = "AWS_BEDROCK_BASE_URL"
        path = "/openai/v1"
        protocol = "openai-responses"
    else:  # of the open models, only gpt-oss takes Responses
        variable = "AWS_BEDROCK_BASE_URL"
        path = "/v1"
        protocol = "openai-responses" if "gpt-oss" in model else "openai-chat"
    if own := os.environ.get(variable, "").strip():
        return Route(own, protocol, (KEY,))
    region = _region()
    return Route(region and f"https://bedrock-mantle.{region}.api.aws{path}", protocol, (KEY,))


class _Signature(httpx.Auth):
    """Signature Version 4, with whichever credentials botocore finds and renews."""

    requires_request_body = True

    def __init__(self, endpoint: Endpoint) -> None:
        with signing_in("bedrock"):
            from botocore.session import Session

            self._session = Session()
        named = re.fullmatch(HOSTS, httpx.URL(endpoint.base_url).host)
        self._region = named[1] if named else _region()
        if not self._region:
            raise SettingError(f"A request to Bedrock is signed for a region. {REGION_CURE}")

    def auth_flow(self, request: httpx.Request) -> Flow:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request.headers["x-amz-content-sha256"] = hashlib.sha256(request.content).hexdigest()
        # A proxy may change `connection`, which would void the signature.
        headers = {name: value for name, value in request.headers.items() if name != "connection"}
        signed = AWSRequest(request.method, str(request.url), headers, request.content)
        with signing_in("bedrock"):
            if not (credentials := self._session.get_credentials()):
                raise AuthenticationError("No AWS credentials were found.")
            SigV4Auth(credentials.get_frozen_credentials(), SERVICE, self._region).add_auth(signed)
        request.headers.update(dict(signed.headers.items()))
        yield request


PROFILE = Profile(
    "bedrock",
    vendor="aws",
    key_variables=(KEY,),
    pattern=rf"([a-z-]+\.)?({MAKERS})\.[a-z][\w.-]+(:\d+)?",
    auth=as_bearer,  # it refuses a key that comes in two headers
    cloud=Cloud(_route, HOSTS, _Signature, REGION_CURE, f"Run aws sso login, or set AWS_PROFILE or {KEY}."),
    anthropic_version=anthropic.CLOUD_VERSION,
    listed_as=lambda model: ("aws", f"{model}-1:0") if re.search(r"gpt-oss-\d+b$", model) else None,
    compacts_natively=False,
)
