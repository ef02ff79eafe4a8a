import type { Credential } from "../../../core/passkey/assertion.ts";
import { ADMINS, PEOPLE } from "../../../core/principal.ts";
import { refuse } from "../../../core/refusal.ts";
import { quoted } from "../../../core/text.ts";
import { type Directory, type Setting, setting } from "../../directory.ts";
import { type Change, checkActor } from "../change.ts";

export interface Passkey extends Credential {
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
  directory: Directory,
  credentialId: string,
): { person: string; passkey: Passkey } | null {
  for (const { id, kind } of directory.principals.values()) {
    if (kind !== "person") continue;
    const passkey = directory.get(passkeysOf(id)).find((one) => one.credential_id === credentialId);
    if (passkey) return { person: id, passkey };
  }
  return null;
}

/** People may remove their own, as after losing a phone. */
export const removePasskey: Change<{ id: string; passkey_id: string }, null> = {
  operation: "gate.passkey.remove",
  access: PEOPLE,
  plan({ directory }, { input: { id, passkey_id }, by }) {
    const refusal = id === by ? null : checkActor(directory, { id: by, keyId: null }, ADMINS);
    if (refusal) return refusal;
    const passkeys = directory.get(passkeysOf(id));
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
