import { type Change, checkActor } from "../../../kernel/control/change.ts";
import { type ControlSnapshot, type Setting, setting } from "../../../kernel/control/snapshot.ts";
import type { PasskeyCredential } from "../../../kernel/model/passkey/assertion.ts";
import { ADMINS, PEOPLE } from "../../../kernel/model/principal.ts";
import { refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";

export interface Passkey extends PasskeyCredential {
  id: string;
  /** What its owner calls the device. */
  label: string;
  created_at: string;
}

/** Published, so that a Worker can check an assertion before it troubles Control, and a removal holds everywhere. */
export function passkeysOf(person: string): Setting<Passkey[]> {
  return setting(`passkeys:${person}`, []);
}

export function findPasskey(
  snapshot: ControlSnapshot,
  credentialId: string,
): { person: string; passkey: Passkey } | null {
  for (const { id, kind } of snapshot.principals.values()) {
    if (kind !== "person") continue;
    const passkey = snapshot.get(passkeysOf(id)).find((one) => one.credential_id === credentialId);
    if (passkey) return { person: id, passkey };
  }
  return null;
}

/** People may remove their own, as after losing a phone. */
export const removePasskey: Change<{ id: string; passkey_id: string }, null> = {
  operation: "gate.passkey.remove",
  access: PEOPLE,
  plan({ snapshot }, { input: { id, passkey_id }, by }) {
    const refusal = id === by ? null : checkActor(snapshot, { id: by, keyId: null }, ADMINS);
    if (refusal) return refusal;
    const passkeys = snapshot.get(passkeysOf(id));
    const removed = passkeys.find((passkey) => passkey.id === passkey_id);
    if (!removed) return refuse("not_found", `${quoted(id)} has no passkey ${quoted(passkey_id)}.`);
    return {
      details: { principal: id, passkey_id, credential_id: removed.credential_id },
      apply(publication) {
        publication.set(
          passkeysOf(id),
          passkeys.filter((passkey) => passkey !== removed),
        );
        return null;
      },
    };
  },
};
