import * as z from "zod";
import { type Endpoint, endpoint, Receipted } from "../../app/api/endpoint.ts";
import { reason } from "../../app/api/schemas.ts";
import { ADMINS } from "../../kernel/model/principal.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { erase } from "./erase.ts";

const text = z.string();

const erasedSchema = z.object({
  action_id: text.nullable(),
  receipt_id: text.describe("Of the erasure."),
  complete: z.boolean().describe("False while copies in R2 or D1 remain. The shard keeps trying."),
});

export type ErasedReply = z.infer<typeof erasedSchema>;

const erasure = endpoint(
  {
    method: "post",
    path: "/ledger/erasures",
    name: "erase",
    summary: "Erase the parameters of an action or a call. Its receipts stay",
    access: ADMINS,
    body: z.strictObject({
      id: text.max(200).describe("An action's, a receipt's or a connected account's."),
      reason,
    }),
    reply: erasedSchema,
  },
  async ({ context, body }) => {
    for (const { eraseRecord } of context.features) {
      const changed = await eraseRecord?.(context, body.id, body.reason);
      if (changed && isRefusal(changed)) return changed;
      if (changed?.receiptId)
        return new Receipted(
          { action_id: null, receipt_id: changed.receiptId, complete: true },
          changed.receiptId,
        );
    }
    const erased = await erase(context, body.id, body.reason);
    if (isRefusal(erased)) return erased;
    const { actionId, receiptId, complete } = erased;
    return new Receipted({ action_id: actionId, receipt_id: receiptId, complete }, receiptId);
  },
);

export const archiveEndpoints: Endpoint[] = [erasure];
