import type { ControlSnapshot } from "../../kernel/control/snapshot.ts";
import type { Principal } from "../../kernel/model/principal.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { appOf } from "./policy-keys.ts";
import type { SlackUser } from "./web-api.ts";

/**
 * The person whom a Slack account stands for. Only the workspace's own word on an address counts:
 * in a shared channel, another company's Slack says what its users' addresses are.
 */
export function personFor({ policy, principals }: ControlSnapshot, user: SlackUser): Principal | Refusal {
  const isGuest = user.is_restricted || user.is_ultra_restricted || user.is_stranger;
  if (!user.team_id || user.team_id !== appOf(policy)?.workspace || isGuest || user.is_bot || user.deleted)
    return refuse(
      "unknown_caller",
      "Only a full member of the policy's Slack workspace can decide in Slack.",
    );
  const email = user.profile?.email;
  if (!email || !user.is_email_confirmed)
    return refuse(
      "unknown_caller",
      "Slack gives no confirmed email address for this account. The app needs the scope users:read.email.",
    );
  // Only ASCII is folded: the Kelvin sign's lower case is a plain k.
  const folded = email.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const [person, other] = principals
    .values()
    .filter((one) => one.kind === "person" && one.active && one.email === folded);
  return person && !other
    ? person
    : refuse(
        "unknown_caller",
        "No active person in Countersign has this Slack account's email address. An admin can set it.",
      );
}
