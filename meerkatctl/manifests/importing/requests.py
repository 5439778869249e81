"""Reads the request that a curl or wget command makes. An option that is not understood is never guessed at."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote_plus

from meerkatctl.core.errors import Invalid
from meerkatctl.core.values.text import quoted

FORM = "application/x-www-form-urlencoded"


@dataclass
class Request:
    url: str = ""
    method: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    data: list[str] = field(default_factory=list)
    content_type: str = FORM
    login: str = ""
    seconds: str | None = None
    notes: list[str] = field(default_factory=list)


def _options(**meanings: str) -> dict[str, str]:
    return {option: meaning for meaning, options in meanings.items() for option in options.split()}


_CURL = _options(
    method="-X --request",
    header="-H --header",
    data="-d --data --data-ascii --data-binary",
    literal="--data-raw",
    encoded="--data-urlencode",
    json="--json",
    login="-u --user --oauth2-bearer",
    cookie="-b --cookie",
    agent="-A --user-agent",
    referer="-e --referer",
    seconds="-m --max-time",
    url="--url",
    unused="-o --output -w --write-out -D --dump-header --connect-timeout --stderr --retry-delay --retry-max-time",
    retries="--retry",
    noted="--cacert",
    get="-G --get -I --head",
    noted_flag="-k --insecure -L --location",
    flag="-s --silent -S --show-error -f --fail --fail-with-body -v --verbose -i --include -q -g --globoff -4 -6 -N "
    "--compressed --no-progress-meter --http1.1 --http2 --retry-connrefused --retry-all-errors --basic -O",
)
_WGET = _options(
    method="--method",
    header="--header",
    literal="--post-data --body-data",
    login="--user --password --http-user --http-password",
    agent="-U --user-agent",
    referer="--referer",
    seconds="-T --timeout",
    unused="-O --output-document -o --output-file -a --append-output -t --tries --waitretry",
    noted="--ca-certificate",
    get="--spider",
    noted_flag="--no-check-certificate",
    flag="-q --quiet -nv --no-verbose -v --verbose -S --server-response -4 -6 --delete-after --no-cache "
    "--auth-no-challenge --content-on-error",
)
_WITHOUT_VALUE = ("get", "noted_flag", "flag")


def read_request(words: list[str]) -> Request:
    program, *arguments = words
    request, reads_only = Request(), False
    for option, meaning, value in _read_options(arguments, _CURL if program == "curl" else _WGET):
        match meaning:
            case "url" if request.url:
                raise Invalid("it calls several URLs; give each its own schedule")
            case "url":
                request.url = value
            case "method":
                request.method = value.upper()
            case "header":
                name, has_value, text = value.partition(":")
                if not has_value:
                    raise Invalid("a header is not written as 'Name: value'")
                request.headers[name.strip()] = text.strip()
            case "data" | "json" | "encoded" if "@" in (value.partition("=")[0] if meaning == "encoded" else value[:1]):
                raise Invalid("its body is read from a file; paste the content in")
            case "data" | "literal" | "json":
                request.data.append(value)
                if meaning == "json":
                    request.content_type = "application/json"
                    request.headers.setdefault("Accept", request.content_type)
            case "encoded":
                name, has_name, text = value.partition("=")
                request.data.append(f"{name}={quote_plus(text)}".lstrip("=") if has_name else quote_plus(value))
            case "login":
                request.login += value
            case "cookie" | "agent" | "referer":
                request.headers[{"cookie": "Cookie", "agent": "User-Agent", "referer": "Referer"}[meaning]] = value
            case "seconds":
                request.seconds = value
            case "retries":
                request.notes.append(f"{option} is not carried over: the daemon has its own rule for retries")
            case "get":
                reads_only = True
            case "noted" | "noted_flag":
                request.notes.append(
                    f"{option} is not carried over: certificates are verified and redirects not followed"
                )
    if not request.url:
        raise Invalid("it names no URL")
    request.method = request.method or ("POST" if request.data and not reads_only else "GET")
    if request.method in ("GET", "HEAD") or reads_only:
        raise Invalid("it is a GET or a HEAD, and a scheduled call is an action; have the endpoint take POST")
    return request


def _read_options(arguments: list[str], known: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each option with its meaning and its value, with joined short options taken apart."""
    pending = arguments[::-1]
    while pending:
        word = pending.pop()
        if not word.startswith("-"):
            yield "", "url", word
            continue
        is_long = word.startswith("--") or word in known
        option, has_value, joined = word.partition("=") if is_long else (word[:2], word[2:], word[2:])
        if option not in known:
            raise Invalid(f"the option {quoted(option)} cannot be carried over")
        if known[option] in _WITHOUT_VALUE:
            pending += [f"-{joined}"] if joined and not is_long else []
            yield option, known[option], ""
        elif has_value or pending:
            yield option, known[option], joined if has_value else pending.pop()
        else:
            raise Invalid(f"the option {option} lacks its value")
