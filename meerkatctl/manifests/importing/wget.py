"""The request that a wget command makes."""

from meerkatctl.core.errors import Invalid
from meerkatctl.core.timing.retries import MAX_ATTEMPTS
from meerkatctl.core.values import durations
from meerkatctl.manifests.importing import options
from meerkatctl.manifests.importing.jobs import Job, count_of, length_of
from meerkatctl.manifests.importing.options import Arguments, switches, valued

_OPTIONS = valued(
    method="--method",
    header="--header",
    post="--post-data",
    body="--body-data",
    file="--post-file --body-file",
    user="--user --http-user",
    password="--password --http-password",
    agent="-U --user-agent",
    referer="--referer",
    silence="-T --timeout --read-timeout",
    tries="-t --tries",
    wait="--waitretry",
    redirects="--max-redirect",
    authority="--ca-certificate",
    unused="-O --output-document -o --output-file -a --append-output -P --directory-prefix --connect-timeout "
    "--dns-timeout",
) | switches(
    head="--spider",
    insecure="--no-check-certificate",
    no_cache="--no-cache",
    unused="-q --quiet -nv --no-verbose -v --verbose -S --server-response -4 -6 --delete-after --no-cookies "
    "--auth-no-challenge --content-on-error --retry-connrefused --no-hsts --no-proxy",
)
_REMARKS = {
    "head": options.HEAD,
    "insecure": options.NOT_VERIFIED,
    "authority": options.OWN_AUTHORITY,
    "silence": "its timeout counted silence, and this one counts the whole answer",
}


def read(arguments: list[str], job: Job) -> None:
    given = Arguments(arguments, _OPTIONS)
    if "file" in given:
        raise Invalid(options.FROM_A_FILE)
    if ("post" in given and "method" in given) or ("body" in given and "method" not in given):
        raise Invalid("wget refuses it: --post-data goes without --method, and --body-data with it")
    job.url = given.url()
    job.body = given.last("post") or given.last("body") or ""
    job.method = (given.last("method") or ("POST" if "post" in given else "GET")).upper()
    _headers(given, job)
    if user := given.last("user"):
        job.login = "Basic", f"{user}:{given.last('password')}"
    job.limit_time(given.last("silence") or "0")
    job.fails_on_a_status = True
    job.remarks += (remark for meaning, remark in _REMARKS.items() if meaning in given)
    if given.last("redirects") != "0":
        job.remarks.append(options.NO_REDIRECTS)
    _retries(given, job)


def _headers(given: Arguments, job: Job) -> None:
    """Sets the job's headers. The last of a name wins, and an empty --header forgets the earlier ones."""
    for line in given.all("header"):
        name, has_value, value = line.partition(":")
        if not line:
            job.headers.clear()
        elif not has_value:
            raise Invalid("a header is not written as 'Name: value'")
        else:
            job.pop_header(name)
            job.add_header(name, value.strip())
    implied = {
        "Content-Type": options.FORM if "post" in given or "body" in given else None,
        "User-Agent": given.last("agent"),
        "Referer": given.last("referer"),
        **dict.fromkeys(("Cache-Control", "Pragma"), "no-cache" if "no_cache" in given else None),
    }
    job.headers |= {name: value for name, value in implied.items() if value and job.header(name) is None}


def _retries(given: Arguments, job: Job) -> None:
    if (tries := given.last("tries")) is None:
        job.remarks.append("wget tried again if a connection broke, and this calls once; see retry")
    elif (attempts := count_of(tries.replace("inf", "0")) or MAX_ATTEMPTS) > 1:
        longest = max(length_of(given.last("wait") or "10"), durations.SECOND)
        job.attempts, job.retry = attempts, {"backoff": "1s", "maxBackoff": durations.spell(longest)}
