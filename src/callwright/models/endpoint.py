"""A model's URL and credentials."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from ..concurrency.thread_pool import run_in_thread
from ..errors import ConfigError
from ..http.transport import is_printable_ascii, validate_headers
from .profile import ProviderProfile
from .protocols.registry import get_protocol
from .urls import build_urls, may_receive_environment_key

type ApiKey = str | Callable[[], Any] | None

_SECRET_HEADER_NAME = r"(?i)auth|key|token|secret|cookie|password|signature"


class Endpoint:
    """`secrets` holds the key last sent and the values of secret headers, to be redacted from errors."""

    def __init__(
        self,
        profile: ProviderProfile,
        model_name: str,
        api: str,
        base_url: str | None = None,
        api_key: ApiKey = None,
        api_version: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._profile = profile
        self._protocol = get_protocol(api)
        urls = build_urls(profile, model_name, api, self._protocol.path, base_url, api_version)
        self.origin = urls.origin
        self.base_url = urls.base_url
        self.url = urls.request_url
        self.stream_url = urls.stream_url

        self._extra_headers = validate_headers(headers or {})
        self._header_secrets = _find_header_secrets(self._extra_headers)
        self.secrets = self._header_secrets
        self._api_key = api_key
        self._is_bearer_token = callable(api_key) or profile.requires_bearer_token
        if api_key is None and may_receive_environment_key(profile, self.origin):
            self._load_key_from_environment()

    async def get_headers(self) -> Mapping[str, str]:
        """Return the headers for one request. A key function is called each time, since tokens expire."""
        if not callable(self._api_key):
            return self._static_headers
        token = await run_in_thread(self._api_key)  # it may block
        if inspect.isawaitable(token):
            token = await token
        return self._build_headers(token)

    @cached_property
    def _static_headers(self) -> Mapping[str, str]:
        return self._build_headers(self._api_key)

    def _build_headers(self, credential: object) -> Mapping[str, str]:
        key = str(credential or "").strip()
        self.secrets = [key, *self._header_secrets]
        if not is_printable_ascii(key):
            raise ConfigError("api_key contains a line break or a character that is not ASCII. Copy it again.")
        headers = self._protocol.build_headers(
            key, is_bearer_token=self._is_bearer_token, api_key_header=self._profile.api_key_header
        )
        overridden_names = {name.lower() for name in self._extra_headers}
        defaults = {name: value for name, value in headers.items() if name.lower() not in overridden_names}
        return defaults | self._extra_headers

    def _load_key_from_environment(self) -> None:
        variables = self._profile.key_variables
        variable = next((name for name in variables if os.environ.get(name, "").strip()), None)
        if variable:
            self._api_key = os.environ[variable]
            self._is_bearer_token |= variable.endswith("_TOKEN")
            return
        if self._profile.is_self_hosted:
            return
        if not variables:
            raise ConfigError(
                f"No key for {self._profile.name}. Pass api_key= a function that returns an access token."
            )
        raise ConfigError(f"No key for {self._profile.name}. Set {' or '.join(variables)}, or pass api_key=.")


def _find_header_secrets(headers: Mapping[str, str]) -> list[str]:
    """Return the credentials in `headers`, each without its scheme, such as "Bearer"."""
    return [value.split()[-1] for name, value in headers.items() if value and re.search(_SECRET_HEADER_NAME, name)]
