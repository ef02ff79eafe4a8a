import * as z from "zod";
import { KILL_SCOPE } from "../../kernel/model/kill.ts";
import { PRINCIPAL_ID, ROLE_NAME } from "../../kernel/model/principal.ts";

export const hash = z.string().regex(/^sha256:[0-9a-f]{64}$/, "must be sha256: and 64 hex digits");
export const time = z.iso.datetime({ offset: true, error: "must be a time such as 2026-01-31T09:00:00Z" });
export const reason = z.string().trim().min(1).max(2000);

export const paging = {
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: z.string().max(500).optional().describe('The "next" of the page before.'),
};

export function pageSchema<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; next: z.ZodNullable<z.ZodString> }> {
  return z.object({ items: z.array(item), next: z.string().nullable() });
}

/** Cuts a page from rows that were fetched with one to spare. */
export function pageOf<Item extends { id: string }>(
  rows: Item[],
  limit: number,
): { items: Item[]; next: string | null } {
  return { items: rows.slice(0, limit), next: rows.length > limit ? (rows[limit - 1]?.id ?? null) : null };
}

export const refusalSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  message: z.string(),
  error: z.object({
    code: z.string(),
    message: z.string(),
    action_id: z.string().optional(),
    approval_url: z.string().optional(),
    receipt_id: z.string().optional(),
  }),
});

export const principalId = z
  .string()
  .regex(PRINCIPAL_ID, "must be letters, digits and _ . @ + -, at most 128");
export const roleNames = z.array(z.string().regex(ROLE_NAME, "must be a role's name")).max(32);
export const killScope = z
  .string()
  .max(300)
  .regex(KILL_SCOPE, "must be all, agent:ID, upstream:NAME or operation:NAME");
