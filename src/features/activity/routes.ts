import * as z from "zod";
import { changeReply } from "../../app/api/changed.ts";
import { type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { pageSchema } from "../../app/api/schemas.ts";
import { ADMINS, PEOPLE } from "../../kernel/model/principal.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { receiverStatuses, testReceiver } from "../notifications/receivers.ts";
import { indexProgress, rebuildIndex } from "./rebuild.ts";

const readIndex = endpoint(
  {
    method: "get",
    path: "/index",
    name: "index.read",
    summary: "See how much of each ledger can be searched",
    access: PEOPLE,
    reply: pageSchema(z.object({ ledger: z.string(), size: z.int(), indexed: z.int() })),
  },
  async ({ context }) => {
    const items = await indexProgress(context);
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
  async ({ context }) => changeReply(await rebuildIndex(context), () => ({ started: true })),
);

const listReceivers = endpoint(
  {
    method: "get",
    path: "/receivers",
    name: "receiver.list",
    summary: "See how notifications are getting through to each receiver",
    access: PEOPLE,
    reply: pageSchema(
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
  async ({ context }) => ({ items: await receiverStatuses(context), next: null }),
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
  ({ context, param }) => testReceiver(context, param("id")),
);

export const activityEndpoints: Endpoint[] = [readIndex, rebuild, listReceivers, test];
