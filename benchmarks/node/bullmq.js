// BullMQ, making the same calls: node bullmq.js SINK REDIS. The moments come as JSON on standard input.
import { json } from "node:stream/consumers";

import { Queue, Worker } from "bullmq";
import { Pool } from "undici";

const [sink, url] = process.argv.slice(2);
const due = Object.entries(await json(process.stdin));
const connection = { url };
const http = new Pool(sink, { connections: 64 });

async function call({ data: { path } }) {
  const { body } = await http.request({ path, method: "POST" });
  await body.dump();
}

// It takes delays, which count from each job's timestamp. Finished jobs are kept, as they are by default.
const queue = new Queue("calls", { connection });
const timestamp = Date.now();
await queue.addBulk(
  due.map(([path, moment]) => ({
    name: "call",
    data: { path },
    opts: { timestamp, delay: Math.round(moment * 1000) - timestamp },
  })),
);
await queue.close();

await new Worker("calls", call, { connection, concurrency: 64 }).waitUntilReady();
console.log();
