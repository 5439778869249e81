"""The request that a curl command makes."""

import re
from urllib.parse import quote_plus

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values import durations
from meerkatctl.manifests.importing import options
from meerkatctl.manifests.importing.jobs import Job, count_of, length_of
from meerkatctl.manifests.importing.options import Arguments, switches, valued
from meerkatctl.manifests.importing.unknowns import check_known

_OPTIONS = valued(
    method="-X --request",
    header="-H --header",
    data="-d --data --data-ascii --data-binary",
    literal="--data-raw",
    encoded="--data-urlencode",
    json="--json",
    user="-u --user",
    bearer="--oauth2-bearer",
    cookie="-b --cookie",
    agent="-A --user-agent",
    referer="-e --referer",
    seconds="-m --max-time",
    connect="--connect-timeout",
    url="--url",
    retries="--retry",
    delay="--retry-delay",
    within="--retry-max-time",
    authority="--cacert --capath",
    unused="-o --output -w --write-out -D --dump-header --stderr --max-redirs --trace --trace-ascii",
) | switches(
    get="-G --get",
    head="-I --head",
    insecure="-k --insecure",
    redirects="-L --location",
    literally="-g --globoff",
    fails="-f --fail --fail-with-body",
    any_error="--retry-all-errors",
    unused="-s --silent -S --show-error -v --verbose -i --include -q -4 --ipv4 -6 --ipv6 -N --no-buffer -# -O --basic "
    "--compressed --no-progress-meter --progress-bar --http1.1 --http2 --retry-connrefused --no-keepalive --tlsv1.2",
)
_REMARKS = {
    "head": options.HEAD,
    "insecure": options.NOT_VERIFIED,
    "authority": options.OWN_AUTHORITY,
    "redirects": options.NO_REDIRECTS,
    "connect": "its time to connect is dropped; the daemon allows 10s",
}


def read(arguments: list[str], job: Job) -> None:
    given = Arguments(arguments, _OPTIONS)
    job.url = _url(given)
    data = _data(given)
    is_a_query = "get" in given
    if data is not None and is_a_query:
        location = job.url.partition("#")[0]
        separator = "?" if "?" not in location else "" if location.endswith("?") else "&"
        job.url = location + separator + data if data else location
    elif data is not None:
        job.body, job.method = data, "POST"
    if method := given.last("method"):
        job.method = method.upper()
        if method != job.method:
            job.remarks.append("it sent its method in lower case, and this sends it in capitals")
    _headers(given, job, has_a_body=data is not None and not is_a_query)
    if bearer := given.last("bearer"):
        job.login = "Bearer", bearer
    elif user := given.last("user"):
        job.login = "Basic", user
    job.limit_time(given.last("seconds") or "0")
    job.fails_on_a_status = "fails" in given
    _retries(given, job)
    job.remarks += (remark for meaning, remark in _REMARKS.items() if meaning in given)


def _url(given: Arguments) -> str:
    url = given.url()
    if "literally" not in given and re.search(r"[{}]|\[(?!\])", re.sub(r"//\[[0-9A-Fa-f:.]+\]", "//", url)):
        raise Invalid("curl reads the brackets in its URL as a pattern for several URLs; give each its own schedule")
    if re.search("[ \t\n]", url):
        raise Invalid("its URL holds a space, which curl refuses; write %20")
    return url


def _data(given: Arguments) -> str | None:
    data: str | None = None
    for meaning, value in given.in_order:
        if meaning in ("data", "json") and value.startswith("@"):
            raise Invalid(options.FROM_A_FILE)
        if meaning in ("data", "json", "literal", "encoded"):
            if data == "":
                raise Invalid("versions of curl differ on what follows empty data; take the empty one out")
            piece = _encoded(value) if meaning == "encoded" else value
            data = data + ("" if meaning == "json" else "&") + piece if data else piece
    return data


def _encoded(value: str) -> str:
    name, has_name, text = value.partition("=")
    if not has_name and "@" in value:
        raise Invalid(options.FROM_A_FILE)
    check_known("data", value)
    return (f"{name}=" if name else "") + quote_plus(text) if has_name else quote_plus(value)


def _headers(given: Arguments, job: Job, *, has_a_body: bool) -> None:
    """Sets the job's headers. What -H gives or takes away wins over what other options imply."""
    named = set()
    for line in given.all("header"):
        name, has_value, value = line.partition(":")
        if line.startswith("@"):
            raise Invalid("its headers are read from a file; paste them in")
        if not has_value and not line.endswith(";"):
            raise Invalid("a header is not written as 'Name: value'")
        named.add(name.removesuffix(";").lower())
        if value.strip() or not has_value:
            job.add_header(name.removesuffix(";"), value.strip())
    if any("=" not in cookie for cookie in given.all("cookie")):
        raise Invalid("its cookies are read from a file; paste them in")
    implied = {
        "Content-Type": "application/json" if "json" in given else options.FORM if has_a_body else None,
        "Accept": "application/json" if "json" in given else None,
        "Cookie": ";".join(given.all("cookie")),
        "User-Agent": given.last("agent"),
        "Referer": (given.last("referer") or "").removesuffix(";auto"),
    }
    job.headers |= {name: value for name, value in implied.items() if value and name.lower() not in named}


def _retries(given: Arguments, job: Job) -> None:
    if retries := count_of(given.last("retries") or "0"):
        delay, within = (length_of(given.last(meaning) or "0") for meaning in ("delay", "within"))
        waits = (durations.spell(delay),) * 2 if delay else ("1s", "10m")
        job.attempts = retries + 1
        job.retry = {"backoff": waits[0], "maxBackoff": waits[1], "on": ["5xx" if "any_error" in given else "500"]}
        job.retry |= {"within": durations.spell(within)} if within else {}
