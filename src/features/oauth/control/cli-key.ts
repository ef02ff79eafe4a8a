import { CLI_KEY_LABEL, signInSettings } from "../../../app/sign-in.ts";
import type { Change } from "../../../kernel/control/change.ts";
import { findPrincipal, keyRecord } from "../../../kernel/control/principals.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { HOUR, timestamp } from "../../../kernel/model/time.ts";
import { hashApiKey, mintApiKey } from "../../../kernel/model/token/api-key.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import { codeProblem, spendCode } from "./codes.ts";
import { keyToRenew, MAX_KEY_RECORDS } from "./renewal.ts";

/** As long as a login to the console. */
export const CLI_KEY_LASTS = 12 * HOUR;

export const NO_CLI_SIGN_IN = refuse("forbidden", "countersign login needs a sign_in block in the policy.");

/** It needs no quorum: people get a key only for themselves, with no more power than their login has. */
export const signInCli: Change<Ticket<"code">, { key: string; lasts: number }> = {
  operation: "gate.key.add",
  access: PEOPLE,
  plan(control, { input, by, now }) {
    const person = findPrincipal(control.snapshot, by);
    if (isRefusal(person)) return person;
    if (!signInSettings(control.snapshot)) return NO_CLI_SIGN_IN;
    const { id, others } = keyToRenew(person.keys, CLI_KEY_LABEL, now);
    if (others.length >= MAX_KEY_RECORDS)
      return refuse(
        "conflict",
        `You have ${MAX_KEY_RECORDS} keys. Wait for a login to expire, or have one revoked.`,
      );
    const expires_at = timestamp(now + CLI_KEY_LASTS);
    return (
      codeProblem(control, input) ?? {
        details: { principal: by, upstream: null, expires_at, through: "login" },
        onlyAdds: true,
        apply(publication) {
          spendCode(control, input);
          const key = mintApiKey(control.keyring().macKey, { principal: by, epoch: publication.epoch });
          const fresh = keyRecord(hashApiKey(key), { expires_at, label: CLI_KEY_LABEL }, now);
          publication.principal({ ...person, keys: [...others, { ...fresh, id: id ?? fresh.id }] });
          return { key, lasts: CLI_KEY_LASTS };
        },
      }
    );
  },
};

/** For whoever holds a key from `signInCli`. Like leaving the console, and unlike a revocation, it voids no approval. */
export const signOutCli: Change<{ person: string; hash: string }, null> = {
  operation: "gate.key.expire",
  access: PEOPLE,
  plan({ snapshot }, { input, now }) {
    const person = snapshot.principals.get(input.person);
    const key = person?.keys.find(({ hash }) => hash === input.hash);
    if (!person || !key) return { unchanged: null };
    if (key.label !== CLI_KEY_LABEL)
      return refuse("forbidden", "That key did not come from countersign login.");
    // With no hash, it is refused even by a Worker whose clock is behind.
    const ended = { ...key, hash: "", expires_at: timestamp(now) };
    return {
      details: { principal: person.id, key_id: key.id },
      apply(publication) {
        publication.principal({ ...person, keys: person.keys.map((one) => (one === key ? ended : one)) });
        return null;
      },
    };
  },
};
