"""The application: it keeps the screens fed, and holds the keys that work everywhere."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace
from textual import work
from textual.app import App, SystemCommand
from textual.binding import ActiveBinding, Binding
from textual.css.query import NoMatches
from textual.events import Event, Key
from textual.screen import Screen

from meerkat_tui.feed import SILENCE, Feed
from meerkat_tui.screens.dialogs import Help, Prompt
from meerkat_tui.screens.live import LiveScreen, ShowSchedules, ShowView
from meerkat_tui.screens.overview import Overview
from meerkat_tui.screens.places import PLACES
from meerkat_tui.state import DashboardState
from meerkat_tui.typeahead import Typeahead
from meerkat_tui.widgets.header import Header
from meerkatctl.client import Client, Context, Filters, Invalid, Refusal, Unreachable
from meerkatctl.client.filters import NO_FILTERS
from meerkatctl.core.schedules.filters import read_filter
from meerkatctl.core.values import zones

_TIMEOUT = 15  # seconds
_QUIET_READS = 10  # seconds. No event says that a backlog has grown, or that a mute has ended


class Dashboard(App[None]):
    CSS_PATH = "dashboard.tcss"
    BINDINGS = [
        Binding("colon", "go", "Views", tooltip="Go to a view"),
        Binding("question_mark", "help", "Keys"),
        Binding("z", "switch_zone", "Own zone or UTC", show=False),
        Binding("t", "switch_theme", "Dark or light", show=False),
        Binding("ctrl+p", "command_palette", "All commands", show=False),
        Binding("q,ctrl+c", "quit", "Quit"),
    ]

    def __init__(
        self,
        context: Context,
        name: str,
        filters: Filters = NO_FILTERS,
        *,
        lifetime: float | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if not (context.console_url and context.console_token):
            raise Invalid("the dashboard uses the console plane; set MEERKAT_CONSOLE_URL and MEERKAT_CONSOLE_TOKEN")
        read_filter((key, str(value)) for key, value in filters.parameters())
        zones.zone(context.timezone or "UTC")
        super().__init__()
        console = replace(context, url=None, token=None)
        self.state = DashboardState(Client(console, timeout=_TIMEOUT), name, Feed(console), clock)
        self.overview = Overview(self.state, filters)
        self.animation_level = "none"  # every frame is traffic on a slow link
        self._lifetime = lifetime
        self._typeahead = Typeahead(self, super().on_event)

    def get_default_screen(self) -> Screen[None]:
        return self.overview

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key) and not event.is_forwarded:
            self._typeahead.keys.put_nowait(event)
        else:
            await super().on_event(event)

    def on_mount(self) -> None:
        self.run_worker(self._typeahead.run())
        has_light_background = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        self.theme = "textual-light" if has_light_background else "textual-dark"
        self.theme_changed_signal.subscribe(self, lambda _: self._redraw())
        self.call_after_refresh(lambda: self.run_worker(self.state.feed.run(self._reload)))
        self.set_interval(1, self._tick)
        self.set_interval(_QUIET_READS, self.state.feed.poke)
        if self._lifetime:
            self.set_timer(self._lifetime, self.exit)

    def on_unmount(self) -> None:
        self.state.client.close()

    def on_resize(self) -> None:
        self.state.feed.poke()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for keys, (node, binding, enabled, _) in self._own_bindings(screen):
            if enabled and binding.action not in ("command_palette", "go"):
                action = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip or binding.description, keys, action)

    @work
    async def action_go(self) -> None:
        commands = {each.title.lower(): each for each in self.get_system_commands(self.screen)}
        keys = {title: f"the key {command.help}" for title, command in commands.items()}
        name = await self.push_screen_wait(Prompt({name: each.about for name, each in PLACES.items()} | keys))
        if name in PLACES:
            self.post_message(ShowView(name))
        elif name:
            self.call_later(commands[name].callback)

    async def on_show_view(self, message: ShowView) -> None:
        await self._back_to_the_list()
        if screen := PLACES[message.name].screen:
            self.push_screen(screen(self.state, self.overview.wanted.filters))

    async def on_show_schedules(self, message: ShowSchedules) -> None:
        self.overview.show_only(message.filters)
        await self._back_to_the_list()

    def action_help(self) -> None:
        self.push_screen(
            Help(
                (keys, (active.binding.tooltip or active.binding.description) + ("" if active.enabled else " (off)"))
                for keys, active in self._own_bindings(self.screen)
            )
        )

    def action_switch_zone(self) -> None:
        self.state.in_utc = not self.state.in_utc
        self._redraw()

    def action_switch_theme(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"

    async def _back_to_the_list(self) -> None:
        while self.screen is not self.overview:
            await self.pop_screen()

    def _own_bindings(self, screen: Screen[Any]) -> Iterator[tuple[str, ActiveBinding]]:
        """The dashboard's own keys that are live on a screen, with those for one action together."""
        by_action: dict[str, list[ActiveBinding]] = {}
        for active in screen.active_bindings.values():
            own_classes = (each for each in type(active.node).__mro__ if "meerkat_tui" in each.__module__)
            declared = (binding for each in own_classes for binding in vars(each).get("BINDINGS", ()))
            if any(
                each.action == active.binding.action and active.binding.key in each.key.split(",") for each in declared
            ):
                by_action.setdefault(active.binding.action, []).append(active)
        for same in by_action.values():
            yield " ".join(self.get_key_display(active.binding) for active in same), same[0]

    @property
    def _live_screen(self) -> LiveScreen:
        return next((each for each in reversed(self.screen_stack) if isinstance(each, LiveScreen)), self.overview)

    async def _reload(self) -> None:
        state, screen = self.state, self._live_screen
        before, started = state.status and state.status.perimeter, state.now
        try:
            state.take_status(await asyncio.to_thread(state.client.status))
            if screen.is_mounted:
                await screen.reload()
                screen.slow_reloads.poke()
            state.trouble, state.fresh_at = None, started
        except (Refusal, Unreachable) as trouble:
            if not state.trouble:  # until the feed fell silent, no news meant no change
                state.fresh_at = max(state.fresh_at, started - SILENCE)
            state.trouble = trouble
            self.set_timer(1, state.feed.poke)
        except NoMatches:
            pass  # the screen was closed while it was being read for
        if state.status and state.status.perimeter != before:
            self.refresh_bindings()
        self._tick()

    def _tick(self) -> None:
        screen = self._live_screen
        with suppress(NoMatches):  # the screen is closing, and has lost some of its widgets
            for header in screen.query(Header):
                header.tick()
                screen.tick()

    def _redraw(self) -> None:
        self.overview.schedules.refresh()
        self.state.feed.poke()
