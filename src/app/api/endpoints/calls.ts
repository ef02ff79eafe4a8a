import * as z from "zod";
import { findReceipt } from "../../../kernel/ledger/receipts.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import { formatMoney } from "../../../kernel/model/money.ts";
import { AGENTS_AND_PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../../kernel/model/refusal.ts";
import { actionRecordSchema, factRecords } from "../action-record.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";

const optional = z.string().nullable();

const callSchema = z.object({
  target: optional,
  amount: optional,
  currency: optional,
  money: optional.describe("The amount as people read it, where its currency is known."),
  summary: optional.optional().describe("Only for people."),
  facts: actionRecordSchema.shape.facts,
});

export type CallRecord = z.infer<typeof callSchema>;

const read = endpoint(
  {
    method: "get",
    path: "/receipts/{id}/call",
    name: "receipt.call",
    summary: "What is kept beside a receipt: its call's target, amount and facts. None of it is signed",
    access: AGENTS_AND_PEOPLE,
    reply: callSchema,
  },
  async ({ context, param }): Promise<CallRecord | Refusal> => {
    const found = await findReceipt(context, param("id"));
    if (isRefusal(found)) return found;
    const { row, receipt } = found;
    const isAgent = context.caller.kind === "agent";
    // Any of the values may come from a fact, which an agent must not learn by a call that is refused.
    const isWithheld = isAgent && receipt.facts_hash && receipt.execution_status === "not_executed";
    const notes: CallNotes = JSON.parse((isWithheld ? null : row.notes) ?? "{}");
    const { target = null, amount = null, currency = null, summary = null, knowledge } = notes;
    const values = {
      target,
      amount,
      currency,
      money: amount !== null && currency ? formatMoney(amount, notes) : null,
    };
    return isAgent ? values : { ...values, summary, facts: factRecords(knowledge) };
  },
);

export const callEndpoints: Endpoint[] = [read];
