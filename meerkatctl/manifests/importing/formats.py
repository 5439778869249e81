"""Recognises what a file is, when an import has found no job in it."""

import re

from meerkatctl.core.errors import Invalid

_BY_HAND = "which import does not read; write its jobs as a manifest"
# For each format: a pattern that its files hold, and what to say of it. The first that matches counts.
_FORMATS = {
    "cronjob": (r"""\bkind"?\s*:\s*["']?CronJob""", "Kubernetes CronJobs; use meerkatctl import cronjob"),
    "vercel": (r'"crons"\s*:', "a vercel.json; use meerkatctl import vercel"),
    "appengine": (r"^cron:", f"an App Engine cron.yaml, {_BY_HAND}"),
    "github": (r"^jobs:", f"a GitHub workflow, {_BY_HAND}"),
    "manifest": (r"^\[\[schedule\]\]", "a manifest already; use meerkatctl apply"),
    "crontab": (r"^(@[a-z]+|[0-9*]\S*([ \t]+\S+){4})[ \t]+\S", "a crontab; use meerkatctl import crontab"),
}


def check_format(text: str, expected: str) -> None:
    """Refuses a file that is empty, or is in a known format other than the expected one."""
    if not text.strip():
        raise Invalid("it is empty; check the command that wrote it")
    for name, (pattern, what) in _FORMATS.items():
        if re.search(pattern, text, re.MULTILINE):
            if name != expected:
                raise Invalid(f"it looks like {what}")
            return
