"""What the keys do to incidents and alerts."""

from collections.abc import Sequence
from functools import partial

from meerkat_tui.screens.dialogs import Form
from meerkat_tui.screens.live import LiveScreen
from meerkatctl.client import Incident
from meerkatctl.core.values import durations
from meerkatctl.core.values.text import counted
from meerkatctl.display import wording


async def acknowledge(screen: LiveScreen, chosen: Sequence[Incident]) -> None:
    if not chosen:
        screen.tell("no incident waits to be acknowledged here; see :incidents")
        return
    what = counted(len(chosen), "incident")
    details = [f"{each.alert}: {each.kind} on {each.route or 'the cluster'}" for each in chosen[:8]]
    if await screen.confirmed(f"Acknowledge {what}? Reminders end until something is new.", "Acknowledge", details):
        client = screen.state.client
        await screen.carry_out(lambda: [client.acknowledge(each.id) for each in chosen], f"acknowledged {what}")
        screen.state.feed.hurry()


async def mute(screen: LiveScreen, alert: str | None, route: str | None) -> None:
    state = screen.state

    def read(length: str, note: str) -> tuple[float, str]:
        return state.clock() + durations.parse(length) / 1000, note

    what = wording.scope_of_mute(alert, route)
    form = Form(f"Mute {what}. What is still wrong afterwards is told then.", {"For": "1h", "Note": ""}, read)
    if answer := await screen.app.push_screen_wait(form):
        until, note = answer
        request = partial(state.client.mute, until, alert=alert, route=route, note=note or None)
        await screen.carry_out(request, f"muted {what} until {state.when(int(until))}")


async def unmute(screen: LiveScreen, route: str | None) -> None:
    """Ends the mutes that name this route, or if there are none, all of them."""
    state = screen.state
    if not (mutes := state.mutes):
        screen.tell("nothing is muted")
        return
    own = [each for each in mutes if route and each.route == route]
    what, details = counted(len(own or mutes), "mute"), [wording.mute(each, state.when) for each in own or mutes]
    if await screen.confirmed(f"End {what}?", "Unmute", details[:8]):
        await screen.carry_out(partial(state.client.unmute, route=route if own else None), f"ended {what}")
