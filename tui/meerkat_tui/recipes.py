"""Lines to copy, which do from a shell what a service would do to a schedule."""

import shlex

import msgspec

from meerkatctl.client import ScheduleView, draft_of
from meerkatctl.core.routing import credentials
from meerkatctl.core.values.text import escaped_json


def payload(view: ScheduleView, indent: int = 2) -> str:
    return escaped_json(
        msgspec.json.format(msgspec.json.encode(draft_of(credentials.hidden(view))), indent=indent).decode()
    )


def api_lines(view: ScheduleView, internal_url: str) -> dict[str, str]:
    def curl(method: str, path: str) -> str:
        url = shlex.quote(f"{internal_url}/api/schedules{path}")
        return f'curl -X {method} {url} -H "Authorization: Bearer $MEERKAT_TOKEN"'

    body, command = shlex.quote(payload(view, -1)), f"MEERKAT_URL={shlex.quote(internal_url)} meerkatctl schedule"
    report = shlex.quote(f'{{"run":"{view.run_id or "RUN"}","state":"done"}}')
    return {
        "Run it now": curl("POST", f"/{view.id}/run"),
        "Run it now, and wait": f"{command} run {view.id} --wait",
        "Report on a run": f"{curl('PATCH', f'/{view.id}/run')} -d {report}",
        "Create another like it": f"{curl('POST', '')} -d {body}",
        "The same, with meerkatctl": f"printf %s {body} | {command} create -f -",
    }
