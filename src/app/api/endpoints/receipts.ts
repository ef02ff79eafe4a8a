import { findReceipt } from "../../../kernel/ledger/receipts.ts";
import { AGENTS_AND_PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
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
  async ({ context, param }) => {
    const found = await findReceipt(context, param("id"));
    return isRefusal(found) ? found : found.receipt;
  },
);

export const receiptEndpoints: Endpoint[] = [read];
