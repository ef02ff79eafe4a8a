import * as z from "zod";
import { recordFinding } from "../../../features/activity/findings.ts";
import { findingSchema } from "../../../features/activity/model/finding.ts";
import { receiptFilters } from "../../../features/activity/model/search.ts";
import { searchReceipts } from "../../../features/activity/search.ts";
import { findReceipt } from "../../../kernel/ledger/receipts.ts";
import { AGENTS_AND_PEOPLE, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { receiptSchema } from "../receipt-schema.ts";
import { pageSchema, paging } from "../schemas.ts";

const read = endpoint(
  {
    method: "get",
    path: "/receipts/{id}",
    name: "receipt.read",
    summary: "Read a receipt. It waits briefly for one in flight",
    access: AGENTS_AND_PEOPLE,
    reply: receiptSchema,
  },
  async ({ context, param }) => {
    const found = await findReceipt(context, param("id"));
    return isRefusal(found) ? found : found.receipt;
  },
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

export const receiptEndpoints: Endpoint[] = [search, read, addFinding];
