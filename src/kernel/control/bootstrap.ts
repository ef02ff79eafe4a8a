import { hashPolicy } from "../model/hash.ts";
import { ADMINS, hasAccess, PRINCIPAL_ID } from "../model/principal.ts";
import { isRefusal, refuse } from "../model/refusal.ts";
import { timestamp } from "../model/time.ts";
import { logFault } from "../runtime/log.ts";
import { metaValue } from "../runtime/meta.ts";
import { type Change, makeChange } from "./change.ts";
import { enrol, keyRecord } from "./principals.ts";
import { Publication } from "./published.ts";
import { recordKeyChanges } from "./restore/key-changes.ts";
import type { ControlScope } from "./scope.ts";
import { LEDGER_PREFIX, POLICY } from "./snapshot.ts";

/** So that a key which was revoked does not come back with the next restart. */
const HONOURED = metaValue<string[]>("honoured_admin_keys", []);

const admitAdmin: Change<{ id: string; hash: string }, null> = {
  operation: "gate.admin.bootstrap",
  access: ADMINS,
  plan(control, { input: { id, hash }, now }) {
    const existing = control.snapshot.principals.get(id);
    if (!PRINCIPAL_ID.test(id) || !/^sha256:[0-9a-f]{64}$/.test(hash))
      return refuse("bad_request", "ADMIN_KEY_HASH is malformed.");
    if (existing && !hasAccess(existing, ADMINS))
      return refuse("conflict", `ADMIN_KEY_HASH names "${id}", who is not an active admin.`);
    const key = keyRecord(hash, {}, now);
    return {
      details: { principal: id, kind: "person", roles: existing?.roles ?? ["admin"], key_id: key.id },
      apply(publication) {
        const admin =
          existing ??
          enrol(control, publication, { id, kind: "person", roles: ["admin"], created_at: timestamp(now) });
        publication.principal({ ...admin, keys: [...admin.keys, key] });
        return null;
      },
    };
  },
};

/** Starts an empty Control with a policy that allows nothing, and honours the deployed admin key. */
export function bootstrap(control: ControlScope): void {
  const { env, sql } = control;
  if (control.snapshot.epoch === 0) {
    control.commit(() => {
      const text = `gateway: ${JSON.stringify(env.GATEWAY)}\n`;
      const publication = new Publication(sql);
      publication.set(LEDGER_PREFIX, env.GATEWAY);
      publication.set(POLICY, { version: 0, hash: hashPolicy(text), text });
    });
  }
  control.ledger.open(`${control.snapshot.get(LEDGER_PREFIX)}/control`);
  recordKeyChanges(control);

  const [id, hash] = env.ADMIN_KEY_HASH?.trim().split(" ") ?? [];
  if (!id || !hash || HONOURED.get(sql).includes(hash)) return;
  control.commit(() => {
    const changed = makeChange(control, admitAdmin, { actor: null, input: { id, hash } });
    if (isRefusal(changed)) logFault("bootstrap", changed.detail);
    else HONOURED.set(sql, [...HONOURED.get(sql), hash]);
  });
}
