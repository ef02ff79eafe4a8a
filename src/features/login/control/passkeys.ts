import { type Change, checkActor } from "../../../kernel/control/change.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { ADMINS, PEOPLE } from "../../../kernel/model/principal.ts";
import { refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";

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
