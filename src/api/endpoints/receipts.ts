import * as z from "zod";
import { findingSchema } from "../../core/activity/finding.ts";
import { receiptFilters } from "../../core/activity/search.ts";
import { AGENTS_AND_PEOPLE, PEOPLE, RESPONDERS } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { recordFinding } from "../../gate/activity/findings.ts";
import { searchReceipts } from "../../gate/activity/search.ts";
import { findReceipt } from "../../gate/receipts.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { receiptSchema } from "../receipt-schema.ts";
import { page, paging } from "../schemas.ts";

const read = endpoint(
  {
    method: "get",
    path: "/receipts/{id}",
    name: "receipt.read",
    summary: "Read a receipt. It waits briefly for one in flight",
    access: AGENTS_AND_PEOPLE,
    reply: receiptSchema,
  },
  async ({ visit, param }) => {
    const found = await findReceipt(visit, param("id"));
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
    reply: page(receiptSchema),
  },
  ({ visit, query }) => searchReceipts(visit, query),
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
  async ({ visit, param, body }) => {
    const receipt = await recordFinding(visit, param("id"), body);
    return isRefusal(receipt) ? receipt : new Receipted(receipt, receipt.id);
  },
);

export const receiptEndpoints: Endpoint[] = [search, read, addFinding];
