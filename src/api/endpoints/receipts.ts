import { AGENTS_AND_PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { findReceipt } from "../../gate/receipts.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { receiptSchema } from "../receipt-schema.ts";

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

export const receiptEndpoints: Endpoint[] = [read];
