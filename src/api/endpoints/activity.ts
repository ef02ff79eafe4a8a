import * as z from "zod";
import { ADMINS, PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { indexProgress, rebuildIndex } from "../../gate/activity/rebuild.ts";
import { receiverStatuses, testReceiver } from "../../gate/activity/receivers.ts";
import { changeReply } from "../changed.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { page } from "../schemas.ts";

const readIndex = endpoint(
  {
    method: "get",
    path: "/index",
    name: "index.read",
    summary: "See how much of each ledger can be searched",
    access: PEOPLE,
    reply: page(z.object({ ledger: z.string(), size: z.int(), indexed: z.int() })),
  },
  async ({ visit }) => {
    const items = await indexProgress(visit);
    return isRefusal(items) ? items : { items, next: null };
  },
);

const rebuild = endpoint(
  {
    method: "post",
    path: "/index/rebuild",
    name: "index.rebuild",
    summary: "Empty the search index. The ledgers then fill it again in the background",
    access: ADMINS,
    reply: z.object({ started: z.boolean() }),
  },
  async ({ visit }) => changeReply(await rebuildIndex(visit), () => ({ started: true })),
);

const listReceivers = endpoint(
  {
    method: "get",
    path: "/receivers",
    name: "receiver.list",
    summary: "See how notifications are getting through to each receiver",
    access: PEOPLE,
    reply: page(
      z.object({
        id: z.string(),
        waiting: z.int(),
        delivered: z.int(),
        dropped: z.int(),
        last_delivered_at: z.string().nullable(),
        last_failure: z.object({ at: z.string(), error: z.string() }).nullable(),
      }),
    ),
  },
  async ({ visit }) => ({ items: await receiverStatuses(visit), next: null }),
);

const test = endpoint(
  {
    method: "post",
    path: "/receivers/{id}/test",
    name: "receiver.test",
    summary: "Send a test message to a receiver now, once",
    access: ADMINS,
    reply: z.object({ delivered: z.boolean(), error: z.string().nullable() }),
  },
  ({ visit, param }) => testReceiver(visit, param("id")),
);

export const activityEndpoints: Endpoint[] = [readIndex, rebuild, listReceivers, test];
