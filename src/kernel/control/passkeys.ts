import type { PasskeyCredential } from "../model/passkey/assertion.ts";
import { type ControlSnapshot, type Setting, setting } from "./snapshot.ts";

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
