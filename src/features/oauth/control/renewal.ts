import type { KeyRecord } from "../../../kernel/model/principal.ts";

export const MAX_KEY_RECORDS = 32;

/**
 * Approvals, grants and consents name a key, and end when its record goes. So a new key takes over the `id` of an
 * expired one with its label, which neither ends them nor lets records pile up. `others` are the records that stay.
 */
export function keyToRenew(
  keys: KeyRecord[],
  label: string,
  now: number,
): { id: string | undefined; others: KeyRecord[] } {
  const expired = keys.find((one) => one.label === label && Date.parse(one.expires_at ?? "") <= now);
  return { id: expired?.id, others: keys.filter((one) => one !== expired) };
}
