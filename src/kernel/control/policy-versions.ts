import type { ControlScope } from "./scope.ts";

export interface PolicyVersion {
  version: number;
  hash: string;
  activated_by: string;
  activated_at: string;
}

export interface StoredPolicy extends PolicyVersion {
  text: string;
}

/** The latest version with this hash. Null for the empty policy that a new gateway starts with. */
export function policyByHash({ sql }: ControlScope, { hash }: { hash: string }): StoredPolicy | null {
  const query = "SELECT * FROM policies WHERE hash = ? ORDER BY version DESC LIMIT 1";
  return sql.all<StoredPolicy>(query, hash)[0] ?? null;
}

export function policyByVersion(
  { sql }: ControlScope,
  { version }: { version: number },
): StoredPolicy | null {
  return sql.all<StoredPolicy>("SELECT * FROM policies WHERE version = ?", version)[0] ?? null;
}

/** Newest first. */
export function policyVersions(
  { sql }: ControlScope,
  { before = Number.MAX_SAFE_INTEGER, limit }: { before?: number; limit: number },
): PolicyVersion[] {
  return sql.all<PolicyVersion>(
    "SELECT version, hash, activated_by, activated_at FROM policies WHERE version < ? ORDER BY version DESC LIMIT ?",
    before,
    limit,
  );
}
