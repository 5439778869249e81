// graphile-worker, making the same calls: node graphile.js SINK DATABASE. The moments come as JSON on standard input.
import { json } from "node:stream/consumers";

import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { Pool } from "undici";

const [sink, connectionString] = process.argv.slice(2);
const due = await json(process.stdin);
const logger = new Logger(() => () => {});
const http = new Pool(sink, { connections: 64 });

async function call({ path }) {
  const { body } = await http.request({ path, method: "POST" });
  await body.dump();
}

const utils = await makeWorkerUtils({ connectionString, logger });
await utils.migrate();
await utils.addJobs(
  Object.entries(due).map(([path, moment]) => ({ identifier: "call", payload: { path }, runAt: new Date(moment * 1000) })),
);
await utils.release();

// It finds a job whose time has come only by polling, so it polls often.
const worker = { localQueue: { size: 500 }, completeJobBatchDelay: 50, failJobBatchDelay: 50, pollInterval: 20 };
await run({ connectionString, logger, concurrency: 64, taskList: { call }, preset: { worker } });
console.log();
