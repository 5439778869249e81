"""A shop with reminders, reports, deliveries, a digest, billing and a long export. See README.md beside it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo

from fastapi import BackgroundTasks, Depends, FastAPI, HTTPException, Request

from meerkatctl.client import AsyncClient, Draft, Invalid, Retry
from meerkatctl.receiver import Call, Receiver, SqliteStore, Work, defer
from meerkatctl.receiver.fastapi import scheduled

ROUTE = "shop"
PATIENTLY = Retry(within="24h")


class Order(NamedTuple):
    items: list[str]
    placed_at: datetime


def now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Books:
    """It stands for the shop's database and its mail server."""

    carts: dict[str, list[str]] = field(default_factory=dict)
    orders: list[Order] = field(default_factory=list)
    mails: list[str] = field(default_factory=list)
    deliveries: list[tuple[str, datetime]] = field(default_factory=list)
    digests: list[list[str]] = field(default_factory=list)
    billed: list[date] = field(default_factory=list)
    exported: list[str] = field(default_factory=list)
    is_ledger_open: bool = False


books = Books()
receiver = Receiver(route=ROUTE, store=SqliteStore("shop-turns.db"))


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, AsyncClient]]:
    billing = Draft(
        name="billing",
        route_id=ROUTE,
        path="/jobs/bill",
        cron="0 18 LW * *",
        timezone="Europe/Paris",
        holidays="FR",
        role="biller",
        retry=PATIENTLY,
    )
    digest = Draft(name="digest", route_id=ROUTE, path="/jobs/digest", cron="0 7 * * *", cumulative=True)
    async with AsyncClient() as client:
        await client.upsert({"svc": "shop", "job": "billing"}, billing)  # the same at every start
        await client.upsert({"svc": "shop", "job": "digest"}, digest)
        yield {"scheduler": client}


async def scheduler(request: Request) -> AsyncClient:
    client: AsyncClient = request.state.scheduler
    return client


app = FastAPI(lifespan=lifespan)
Scheduler = Annotated[AsyncClient, Depends(scheduler)]
Scheduled = Annotated[Call, Depends(scheduled(receiver))]


# What customers call


@app.post("/carts/{cart}/items/{item}")
async def add_item(cart: str, item: str, scheduler: Scheduler) -> None:
    """Each item pushes the cart's one reminder back."""
    books.carts.setdefault(cart, []).append(item)
    reminder = Draft(
        name="cart reminder",
        route_id=ROUTE,
        path="/jobs/remind",
        in_=timedelta(hours=2),
        body={"cart": cart},
        retry=PATIENTLY,
    )
    await scheduler.upsert({"svc": "shop", "cart": cart}, reminder)


@app.post("/carts/{cart}/checkout")
async def check_out(cart: str, scheduler: Scheduler) -> None:
    books.orders.append(Order(books.carts.pop(cart, []), now()))
    await scheduler.delete_matching({"svc": "shop", "cart": cart})


@app.put("/customers/{customer}")
async def save_customer(customer: str, timezone: str, scheduler: Scheduler) -> None:
    report = Draft(
        name="nightly report",
        route_id=ROUTE,
        path="/jobs/report",
        cron="0 2 * * *",
        timezone=timezone,
        body={"customer": customer, "timezone": timezone},
    )
    await scheduler.upsert({"svc": "shop", "customer": customer}, report)


@app.put("/subscriptions/{subscription}")
async def subscribe(subscription: str, rrule: str, start: datetime, timezone: str, scheduler: Scheduler) -> int:
    """`rrule` is what the customer chose in a calendar widget. It answers when the next delivery is."""
    delivery = Draft(
        name="delivery",
        route_id=ROUTE,
        path="/jobs/deliver",
        rrule=rrule,
        start_at=start,
        timezone=timezone,
        body={"subscription": subscription},
        retry=PATIENTLY,
    )
    try:
        return (await scheduler.upsert({"svc": "shop", "subscription": subscription}, delivery)).next_at
    except Invalid as refusal:
        raise HTTPException(422, refusal.message) from None


@app.post("/exports")
async def ask_for_an_export(scheduler: Scheduler) -> str:
    return (await scheduler.create(Draft(name="export", route_id=ROUTE, path="/jobs/export", in_="0s"))).id


# What the scheduler calls


@app.post("/jobs/remind")
async def remind(call: Scheduled) -> None:
    async with receiver.once(call):
        if (cart := call.json()["cart"]) in books.carts:
            books.mails.append(f"Cart {cart} is waiting for you")


@app.post("/jobs/report")
async def report(call: Scheduled) -> None:
    asked = call.json()
    day = call.due.astimezone(ZoneInfo(asked["timezone"])).date() - timedelta(days=1)
    async with receiver.once(call):
        books.mails.append(f"Report of {day} for {asked['customer']}")


@app.post("/jobs/deliver")
async def deliver(call: Scheduled) -> None:
    async with receiver.once(call):
        books.deliveries.append((call.json()["subscription"], call.due))


@app.post("/jobs/digest")
async def send_digest(call: Scheduled) -> None:
    """However many turns were missed, `since` is where the last digest ended."""
    async with receiver.once(call):
        if call.since and (orders := [order for order in books.orders if call.since < order.placed_at <= call.due]):
            books.digests.append([item for order in orders for item in order.items])


@app.post("/jobs/bill")
async def bill(call: Annotated[Call, Depends(scheduled(receiver, role="biller"))]) -> None:
    if books.is_ledger_open:
        defer("10m", "the ledger is still open")
    async with receiver.once(call):
        books.billed.append(call.due.date())


@app.post("/jobs/export", status_code=202)
def export(call: Scheduled, background: BackgroundTasks) -> None:
    background.add_task(write_export, receiver.accept(call))


def write_export(work: Work) -> None:
    with work:
        for done, order in enumerate(books.orders):
            work.progress(100 * done / len(books.orders), f"{done} orders")
            write_order(order.items)
        work.result = f"{len(books.orders)} orders exported"


def write_order(order: list[str]) -> None:
    books.exported.append(",".join(order))
