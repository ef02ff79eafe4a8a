import { CLI_KEY_LABEL, signInSettings } from "../../../app/sign-in.ts";
import type { Change } from "../../../kernel/control/change.ts";
import { findPrincipal, issueKey, revokeKey } from "../../../kernel/control/principals.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { HOUR, timestamp } from "../../../kernel/model/time.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import { codeProblem, spendCode } from "./codes.ts";
import { MAX_LIVE_KEYS, unexpiredKeys } from "./connect.ts";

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
    const keys = unexpiredKeys(person, now);
    if (keys.length >= MAX_LIVE_KEYS)
      return refuse(
        "conflict",
        `You have ${MAX_LIVE_KEYS} keys. Wait for one to expire, or have one revoked.`,
      );
    const expires_at = timestamp(now + CLI_KEY_LASTS);
    return (
      codeProblem(control, input) ?? {
        details: { principal: by, upstream: null, expires_at, through: "login" },
        onlyAdds: true,
        apply(publication) {
          spendCode(control, input);
          const { key } = issueKey(
            control,
            publication,
            { ...person, keys },
            { expires_at, label: CLI_KEY_LABEL },
          );
          return { key, lasts: CLI_KEY_LASTS };
        },
      }
    );
  },
};

/** For whoever holds the key. One that an admin issued is not theirs to revoke. */
export const signOutCli: Change<{ person: string; hash: string }, null> = {
  operation: "gate.key.revoke",
  access: PEOPLE,
  plan(control, proposal) {
    const { person, hash } = proposal.input;
    const key = control.snapshot.principals.get(person)?.keys.find((one) => one.hash === hash);
    if (!key) return { unchanged: null };
    return key.label === CLI_KEY_LABEL
      ? revokeKey.plan(control, { ...proposal, input: { id: person, key_id: key.id } })
      : refuse("forbidden", "That key did not come from countersign login.");
  },
};
