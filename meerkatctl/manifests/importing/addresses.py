"""Takes a job's URL apart: the route's upstream, the schedule's path, and the credentials in it."""

import re
from typing import NamedTuple
from urllib.parse import unquote_plus, urljoin, urlsplit

from meerkatctl.core.errors import Invalid
from meerkatctl.core.routing import paths
from meerkatctl.core.routing.credentials import is_credential
from meerkatctl.manifests.importing.jobs import Job
from meerkatctl.manifests.importing.unknowns import check_known, check_not_computed, unknown_in

_LONG_SEGMENT = re.compile(r"/(?=[\w:-]*\d)(?=[\w:-]*[A-Za-z])([\w:-]{24,})", re.ASCII)
_WORD = re.compile(r"[A-Za-z]*[0-9]{0,4}|[0-9]{1,8}|\w{1,4}")  # as report, v2, 20300101 or i18n


class Address(NamedTuple):
    upstream: str
    host: str | None  # the Host header, where it is not the upstream's
    path: str
    secret_parameters: tuple[tuple[str, str], ...]


def address_of(job: Job) -> Address:
    """Splits the job's URL into an address. It also moves a login in the URL to the job, and adds remarks to it."""
    url = job.url if "://" in job.url else f"http://{job.url}"
    scheme, _, rest = url.partition("#")[0].partition("://")
    before_query, mark, query = rest.partition("?")
    authority, slash, segments = before_query.partition("/")
    location = slash + segments
    login, _, host = authority.rpartition("@")
    check_known("URL", scheme + host + location)
    if not re.fullmatch(r"(\[.*\]|[^:]*)(:[0-9]+)?", host):  # a password with a slash in it ends up here
        raise Invalid("its URL cannot be read")
    if login and not job.login:
        job.login = "Basic", login
    plain, secret = _parameters(query)
    if "//" not in location:  # which the daemon refuses, and must not be tidied away
        location = urlsplit(urljoin("http://host", location or "/")).path  # both programs resolve . and ..
    path = location + (mark if plain or not secret else "") + plain
    if paths.encode(path) != path:
        job.remarks.append("some characters of its URL now go out percent-encoded")
    upstream_host = _upstream_host(host, job)
    own_host = job.pop_header("host") or (host if upstream_host != host else None)
    return Address(f"{scheme.lower()}://{upstream_host}", own_host and check_known("Host", own_host), path, secret)


def before_any_key(location: str) -> str:
    """Cuts a path before its first segment that looks random, as a webhook's key does. Joined words are kept."""
    for segment in _LONG_SEGMENT.finditer(location):
        if not all(len(part) < 20 and _WORD.fullmatch(part) for part in re.split("[:_-]", segment[1])):
            return location[: segment.start()]
    return location


def _parameters(query: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    plain, secret = [], {}
    for pair in query.split("&"):
        name, _, value = pair.partition("=")
        name = unquote_plus(check_known("query", name))
        if value and (is_credential(name) or is_credential(unknown_in(value) or "")):
            check_not_computed(value)
            if name in secret:
                raise Invalid("its query gives one credential twice")
            secret[name] = value
        else:
            plain.append(check_known("query", pair))
    return "&".join(plain), tuple(secret.items())


def _upstream_host(host: str, job: Job) -> str:
    name, colon, port = host.partition(":")
    if ip := job.host_aliases.get(name.lower()):
        return (f"[{ip}]" if ":" in ip else ip) + colon + port
    if name.lower() == "localhost" or name.startswith("127.") or host.startswith("[::1]"):
        job.remarks.append("it called its own machine; unless the daemon runs there, change the route's upstream")
    elif job.namespace is not None and re.fullmatch(r"[\w-]+", name):
        if job.namespace:
            job.remarks.append("its host is a service of its namespace, so the daemon must run in that cluster")
            return f"{name}.{job.namespace}.svc{colon}{port}"
        job.remarks.append("its host is a service of a namespace that the file does not name; add it to the upstream")
    return host
