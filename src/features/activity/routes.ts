import * as z from "zod";
import { changeReply, type Endpoint, endpoint, Receipted } from "../../app/api/endpoint.ts";
import { receiptSchema } from "../../app/api/receipt-schema.ts";
import { pageSchema, paging } from "../../app/api/schemas.ts";
import { askChange } from "../../app/changes.ts";
import { ADMINS, PEOPLE, RESPONDERS } from "../../kernel/model/principal.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { recordFinding } from "./findings.ts";
import { indexProgress } from "./index-progress.ts";
import { findingSchema } from "./model/finding.ts";
import { receiptFilters } from "./model/search.ts";
import { searchReceipts } from "./search.ts";

const readIndex = endpoint(
  {
    method: "get",
    path: "/index",
    name: "index.read",
    summary: "See how much of each ledger can be searched",
    access: PEOPLE,
    reply: pageSchema(
      z.object({
        ledger: z.string(),
        size: z.int(),
        indexed: z.int(),
        emptying: z.literal(true).optional().describe("Set while a rebuild deletes the old rows."),
      }),
    ),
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
    summary: "Empty the search index and fill it again from the ledgers, in the background",
    access: ADMINS,
    reply: z.object({ started: z.boolean() }),
  },
  async ({ context }) =>
    changeReply(await askChange(context, "rebuildIndex", null), () => ({ started: true })),
);

const search = endpoint(
  {
    method: "get",
    path: "/receipts",
    name: "receipt.list",
    summary: "Search receipts, newest first. The newest may be missing for a moment",
    access: PEOPLE,
    query: z.strictObject({ ...receiptFilters, ...paging }),
    reply: pageSchema(receiptSchema),
  },
  ({ context, query }) => searchReceipts(context, query),
);

const addFinding = endpoint(
  {
    method: "post",
    path: "/receipts/{id}/finding",
    name: "finding",
    summary: "Record whether a call with an unknown outcome ran, as a new receipt",
    access: RESPONDERS,
    body: findingSchema,
    reply: receiptSchema,
  },
  async ({ context, param, body }) => {
    const receipt = await recordFinding(context, param("id"), body);
    return isRefusal(receipt) ? receipt : new Receipted(receipt, receipt.id);
  },
);

export const activityEndpoints: Endpoint[] = [search, addFinding, readIndex, rebuild];
