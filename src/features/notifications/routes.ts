import * as z from "zod";
import { type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { pageSchema } from "../../app/api/schemas.ts";
import { ADMINS, PEOPLE } from "../../kernel/model/principal.ts";
import { receiverStatuses, testReceiver } from "./receivers.ts";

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

export const notificationEndpoints: Endpoint[] = [listReceivers, test];
