import * as z from "zod";
import { consistencyProof, entriesAfter, excerpts } from "../../../kernel/ledger/all-ledgers.ts";
import { exportLine } from "../../../kernel/ledger/archive.ts";
import { exportLedgers } from "../../../kernel/ledger/export.ts";
import { findReceipt, proveReceipt } from "../../../kernel/ledger/receipts.ts";
import { AGENTS_AND_PEOPLE, AUDITORS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { receiptSchema } from "../receipt-schema.ts";
import { pageSchema, time } from "../schemas.ts";

const JSON_LINES = "application/x-ndjson";
const PLAIN_TEXT = "text/plain; charset=utf-8";

const text = z.string();
const size = z.coerce.number().int().min(0);
const flag = z.enum(["true", "false"]).transform((word) => word === "true");
const moment = z
  .union([z.iso.date(), time], "must be a day such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z")
  .transform((given) => timestamp(Date.parse(given)));

function respond(body: BodyInit, type: string, headers: Record<string, string> = {}): Response {
  return new Response(body, { headers: { "Content-Type": type, "Cache-Control": "no-store", ...headers } });
}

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

const exportAll = endpoint(
  {
    method: "get",
    path: "/ledger/export",
    name: "ledger.export",
    summary: "Every ledger as JSON Lines, ending in a signed manifest",
    access: AUDITORS,
    query: z
      .strictObject({
        since: moment
          .optional()
          .describe("Entries recorded from this time on. A day begins at midnight UTC."),
        until: moment.optional().describe("Entries recorded before this time."),
        actions: flag.default(false).describe("Adds the actions that are still kept."),
        policies: flag.default(false).describe("Adds the policies that the receipts refer to."),
      })
      .refine(({ since, until }) => !since || !until || since < until, "since must be before until"),
    replyType: JSON_LINES,
  },
  async ({ context, query }) => {
    const { body, entries } = await exportLedgers(context, query);
    return respond(body, JSON_LINES, { "Countersign-Entries": String(entries) });
  },
);

const entries = endpoint(
  {
    method: "get",
    path: "/ledger/entries",
    name: "ledger.entries",
    summary: "Follow every ledger from a cursor",
    access: AUDITORS,
    query: z.strictObject({
      cursor: text
        .max(10_000)
        .optional()
        .describe('The "next" of the page before, or "end". Default: the start.'),
    }),
    reply: pageSchema(z.object({ entry: z.record(text, z.unknown()), receipt: receiptSchema })),
  },
  async ({ context, query }) => {
    const found = await entriesAfter(context, query.cursor);
    if (isRefusal(found)) return found;
    // Joined as text, so that the signed bytes pass through unchanged.
    const items = found.rows.map(exportLine).join(",");
    return respond(`{"items":[${items}],"next":"${found.next}"}`, "application/json");
  },
);

const checkpoints = endpoint(
  {
    method: "get",
    path: "/ledger/checkpoints",
    name: "ledger.checkpoints",
    summary: "A signed checkpoint of every ledger as it is now",
    access: AUDITORS,
    reply: pageSchema(z.object({ ledger: text, size: z.int(), checkpoint: text })),
  },
  async ({ context }) => ({
    items: (await excerpts(context)).map(({ ledger, size, checkpoint }) => ({ ledger, size, checkpoint })),
    next: null,
  }),
);

const consistency = endpoint(
  {
    method: "get",
    path: "/ledger/consistency",
    name: "ledger.consistency",
    summary: "The proof that a ledger of one size begins with that of a smaller",
    access: AUDITORS,
    query: z
      .strictObject({ ledger: text.max(200), from: size, to: size })
      .refine(({ from, to }) => from <= to, "from may not be above to"),
    reply: z.object({ proof: z.array(text) }),
  },
  async ({ context, query: { ledger, ...growth } }) => {
    const proof = await consistencyProof(context, ledger, growth);
    return isRefusal(proof) ? proof : { proof };
  },
);

const proof = endpoint(
  {
    method: "get",
    path: "/receipts/{id}/proof",
    name: "receipt.prove",
    summary: "A file that shows offline that the receipt is in its ledger",
    access: AGENTS_AND_PEOPLE,
    query: z.strictObject({
      action: flag.default(true).describe("Whether to add the action, if it is kept."),
    }),
    replyType: PLAIN_TEXT,
  },
  async ({ context, param, query }) => {
    const file = await proveReceipt(context, param("id"), query.action);
    return isRefusal(file) ? file : respond(file, PLAIN_TEXT);
  },
);

export const evidenceEndpoints: Endpoint[] = [read, exportAll, entries, checkpoints, consistency, proof];
