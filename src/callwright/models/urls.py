"""Build a model's URLs from its profile, its options and the environment."""

import contextlib
import os
import re
from string import Formatter
from typing import NamedTuple
from urllib.parse import SplitResult, quote, urlsplit

from ..errors import ConfigError
from .profile import ProviderProfile

_OLLAMA_PORT = 11434
_VERTEX_MULTI_REGIONS = ("us", "eu")


class ModelUrls(NamedTuple):
    origin: str
    base_url: str
    request_url: str
    stream_url: str


def build_urls(
    profile: ProviderProfile, model_name: str, api: str, api_path: str, base_url: str | None, api_version: str | None
) -> ModelUrls:
    """`api_path` is the path of protocol `api` below the base URL."""
    parts = parse_base_url(base_url or _get_default_url(profile), profile)
    base_path = parts.path.rstrip("/").removesuffix(f"/{api_path}") or profile.base_paths.get(api, "")
    query = parts.query
    stream_path = api_path
    if profile.url_style == "vertex":
        base_path = _resolve_vertex_path(profile, parts.netloc, base_path, api)
        if api == "anthropic":
            api_path = f"{quote(model_name, safe='@')}:rawPredict"
            stream_path = f"{quote(model_name, safe='@')}:streamRawPredict"
    elif api == "anthropic":
        if not base_path.endswith("/v1") and not parts.path.endswith(f"/{api_path}"):  # as Anthropic's SDK does
            base_path += "/v1"
    elif profile.url_style == "azure":
        base_path, query = _resolve_deployment_path(base_path, query, model_name, api, api_version)
    origin = f"{parts.scheme}://{parts.netloc}"
    base_url = origin + base_path
    query = query and f"?{query}"
    return ModelUrls(origin, base_url, f"{base_url}/{api_path}{query}", f"{base_url}/{stream_path}{query}")


def parse_base_url(url: str, profile: ProviderProfile) -> SplitResult:
    """Split `url`. The error for an invalid one does not quote it, since it may contain a password."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
            return parts
    alternative = f", or set {profile.url_variable}" if profile.url_variable else ""
    raise ConfigError(f"Pass base_url= as http(s)://host/path with no password in it{alternative}.")


def is_provider_host(profile: ProviderProfile, host: str) -> bool:
    if profile.host_pattern:
        return bool(re.fullmatch(profile.host_pattern, host))
    return not profile.is_self_hosted and urlsplit(profile.base_url).netloc == host


def may_receive_environment_key(profile: ProviderProfile, origin: str) -> bool:
    """A key for a hosted service goes only to that service, or to the address that the environment gives for it."""
    if not profile.host_pattern and profile.is_self_hosted:
        return True
    if profile.host_pattern and re.fullmatch(f"https://(?:{profile.host_pattern})", origin):
        return True
    return any(f"{url}/".startswith(f"{origin}/") for url in (_read_url_variable(profile), profile.base_url))


def is_dated_deployment(profile: ProviderProfile, base_url: str | None, api_version: str | None) -> bool:
    """Whether an Azure model is addressed with a dated API version, instead of at `/openai/v1`."""
    parts = parse_base_url(base_url or _get_default_url(profile), profile)
    return not re.search(r"/openai/v1\b", parts.path) and bool(_get_api_version(api_version) or parts.query)


def _get_default_url(profile: ProviderProfile) -> str:
    if url := _read_url_variable(profile):
        return url
    if profile.url_style == "vertex":
        return _get_vertex_origin(_read_parameter(profile, "location"))
    names = [name for _, name, _, _ in Formatter().parse(profile.base_url) if name]
    return profile.base_url.format_map({name: _require_parameter(profile, name) for name in names})


def _read_url_variable(profile: ProviderProfile) -> str:
    url = os.environ.get(profile.url_variable, "").strip()
    if url and profile.url_style == "ollama":
        return _complete_ollama_host(url)
    return url


def _read_parameter(profile: ProviderProfile, name: str) -> str:
    values = (os.environ.get(variable, "").strip() for variable in profile.url_parameters[name])
    return next(filter(None, values), "")


def _require_parameter(profile: ProviderProfile, name: str) -> str:
    value = _read_parameter(profile, name)
    if not re.fullmatch(r"[\w.:-]+", value):
        variables = " or ".join(profile.url_parameters[name])
        raise ConfigError(f"No valid {name} for {profile.name}. Set {variables}, or pass the whole base_url=.")
    return value


def _complete_ollama_host(value: str) -> str:
    """`OLLAMA_HOST` may lack the scheme, the host or the port, and has no `/v1`."""
    if "://" not in value:
        host, separator, path = value.partition("/")
        if host.startswith(":"):
            host = f"127.0.0.1{host}"
        if not re.search(r":\d+$", host):
            host += f":{_OLLAMA_PORT}"
        value = f"http://{host}{separator}{path}"
    return value.rstrip("/").removesuffix("/v1") + "/v1"


def _get_vertex_origin(location: str) -> str:
    if location in ("", "global"):
        return "https://aiplatform.googleapis.com"
    if location in _VERTEX_MULTI_REGIONS:
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{quote(location, safe='')}-aiplatform.googleapis.com"


def _resolve_vertex_path(profile: ProviderProfile, host: str, base_path: str, api: str) -> str:
    """Add to `base_path` what it lacks: the project and location, and then the path that serves `api`."""
    if "/projects/" not in base_path and (is_provider_host(profile, host) or _read_parameter(profile, "project")):
        location = _read_parameter(profile, "location") or "global"
        base_path += f"/projects/{_require_parameter(profile, 'project')}/locations/{quote(location, safe='')}"
    if api == "anthropic":
        return re.split(r"/(?:endpoints|publishers)/", base_path)[0] + "/publishers/anthropic/models"
    if re.search(r"/locations/[^/]+$", base_path):
        return f"{base_path}/endpoints/openapi"
    return base_path


def _get_api_version(api_version: str | None) -> str:
    return api_version or os.environ.get("OPENAI_API_VERSION", "")


def _resolve_deployment_path(
    base_path: str, query: str, model_name: str, api: str, api_version: str | None
) -> tuple[str, str]:
    """Return Azure's base path and query: the deployment form if there is an API version, else the v1 form."""
    prefix, separator, suffix = base_path.partition("/openai/")
    if not separator:
        prefix = prefix.removesuffix("/openai")
    api_version = _get_api_version(api_version)
    if suffix.partition("/")[0] == "v1" or not (api_version or query):
        if suffix.startswith("deployments/"):
            raise ConfigError("An Azure deployment URL needs api_version=, such as '2024-10-21'.")
        return f"{prefix}/openai/v1", query
    query = query or f"api-version={quote(api_version)}"
    if api == "responses":
        return f"{prefix}/openai", query
    suffix = suffix or f"deployments/{quote(model_name, safe='')}"
    return f"{prefix}/openai/{suffix}", query
