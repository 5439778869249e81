// A shop that schedules its own work, and takes the calls.

import { createServer, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

import { createRemoteJWKSet, errors, jwtVerify } from "jose";
import createClient from "openapi-fetch";

import type { components, paths } from "./meerkat.js";

const ROUTE = "shop";
const { MEERKAT_URL, MEERKAT_TOKEN, PORT = "8000" } = process.env;
if (!MEERKAT_URL || !MEERKAT_TOKEN) throw new Error("set MEERKAT_URL and MEERKAT_TOKEN");

const meerkat = createClient<paths>({
  baseUrl: MEERKAT_URL,
  headers: { Authorization: `Bearer ${MEERKAT_TOKEN}` },
  // openapi-fetch does not read a parameter's style from the document. This gives ?meta.cart=42.
  querySerializer: { object: { style: "form", explode: true } },
});
const keys = createRemoteJWKSet(new URL(`${MEERKAT_URL}/.well-known/jwks.json`));
const KEYS_ARE_AWAY = [errors.JWKSTimeout.code, errors.JOSEError.code]; // the second is for an answer other than 200

// A real service keeps these in its database, and writes each in the same transaction as the work.
const doneTurns = new Set<string>();
// The run that is at work on each turn. In a database, such an entry must lapse when its process dies.
const runsAtWork = new Map<string, string>();

type Call = { schedule: string; turn: string; run: string };

/** Books the cart's one reminder, or pushes it back. */
async function bookReminder(cart: string): Promise<number> {
  const { error } = await meerkat.PUT("/api/schedules", {
    params: { query: { meta: { "meta.svc": "shop", "meta.cart": cart } } },
    body: { name: `remind ${cart}`, routeId: ROUTE, path: "/jobs/remind", in: "PT1H", body: { cart } },
  });
  if (error) throw new Error(error.error);
  return 204;
}

async function bookExport(): Promise<number> {
  const { error } = await meerkat.POST("/api/schedules", {
    body: { name: "export", routeId: ROUTE, path: "/jobs/export", in: "PT1S" },
  });
  if (error) throw new Error(error.error);
  return 204;
}

/** Gives the call if the daemon made it for this route. Throws if the daemon's keys cannot be fetched. */
async function verify({ headers }: IncomingMessage): Promise<Call | undefined> {
  const { "meerkat-job": schedule, "meerkat-job-turn": turn, authorization = "" } = headers;
  if (typeof schedule !== "string" || typeof turn !== "string") return undefined;
  try {
    const expected = { algorithms: ["ES256"], issuer: "meerkat", audience: ROUTE };
    const { payload } = await jwtVerify(authorization.replace(/^Bearer /, ""), keys, expected);
    // Headers are not signed, so the turn must be the one that the token names.
    return payload.jti && payload.turn === turn ? { schedule, turn, run: payload.jti } : undefined;
  } catch (error) {
    if (error instanceof errors.JOSEError && !KEYS_ARE_AWAY.includes(error.code)) return undefined;
    throw error;
  }
}

/** Short work: it is done once for a turn, however often the call comes. */
function remind(call: Call, body: unknown): number {
  if (doneTurns.has(call.turn)) return 200;
  console.log(`reminded ${JSON.stringify(body)}`);
  doneTurns.add(call.turn);
  return 200;
}

/** Long work: it starts afresh after a try that failed, but not while one is at work or once one has succeeded. */
function acceptExport(call: Call): number {
  if (doneTurns.has(call.turn)) return 200;
  const atWork = runsAtWork.get(call.turn);
  // Only the run at work gets reports, so another that was answered with 202 would end as lost.
  if (atWork) return atWork === call.run ? 202 : 424;
  runsAtWork.set(call.turn, call.run);
  runExport(call)
    .finally(() => runsAtWork.delete(call.turn))
    .catch((error) => report(call, { state: "failed", detail: String(error) }))
    .catch(console.error);
  return 202;
}

async function runExport(call: Call): Promise<void> {
  for (const progress of [0, 25, 50, 75]) {
    // A report that fails does not end the work. The next one renews the lease.
    if ((await report(call, { progress }).catch(console.error)) === false) return;
    await sleep(50); // stands for a quarter of the work
  }
  doneTurns.add(call.turn);
  await report(call, { state: "done", detail: "4,800 rows" }).catch(console.error);
}

/** Reports on accepted work. Gives false if the run was cancelled or its schedule deleted, so the work should stop. */
async function report(call: Call, news: Omit<components["schemas"]["Report"], "run">): Promise<boolean> {
  const { error, response } = await meerkat.PATCH("/api/schedules/{id}/run", {
    params: { path: { id: call.schedule } },
    body: { run: call.run, ...news },
  });
  if (response.status === 404 || response.status === 410) return false;
  if (error) throw new Error(error.error);
  return true;
}

async function answer(request: IncomingMessage): Promise<number> {
  if (request.method !== "POST") return 405;
  const cart = request.url?.match(/^\/carts\/(\w+)$/);
  if (cart) return bookReminder(cart[1]);
  if (request.url === "/exports") return bookExport();

  const call = await verify(request);
  if (!call) return 401;
  if (request.url === "/jobs/remind") return remind(call, await json(request));
  if (request.url === "/jobs/export") return acceptExport(call);
  return 404;
}

const server = createServer(async (request, response) => {
  try {
    const status = await answer(request);
    response.writeHead(status, status === 424 ? { "Retry-After": "60" } : {}).end();
  } catch (error) {
    console.error(error);
    response.writeHead(503).end(String(error)); // the daemon retries a 503
  }
});
server.listen(Number(PORT), "127.0.0.1", () => console.log(`listening on port ${PORT}`));
