import * as z from "zod";
import { type PolicyKeys, settingsOf } from "../../kernel/model/policy/keys.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { secretName, secureUrl } from "../../kernel/model/policy/schema/common.ts";
import type { Report } from "../../kernel/model/policy/yaml-file.ts";

/** In place of a channel: a message to each person who may decide. */
export const DIRECT = "direct";
const CHANNEL_ID = /^[CG][A-Z0-9]{2,30}$/;

const appSchema = z.strictObject({
  workspace: z.string().regex(/^T[A-Z0-9]{2,30}$/, "must be a workspace's id, such as T012AB3C4"),
  bot_token: secretName,
  signing_secret: secretName,
  public_url: secureUrl.refine(
    (text) => (URL.parse(text)?.pathname ?? "/") === "/",
    "must be the gateway's origin, with no path",
  ),
  api_url: secureUrl.default("https://slack.com/api"),
});

export type SlackApp = z.infer<typeof appSchema>;

export const slackKeys = {
  shape: { slack: appSchema.optional() },
  enforces: ["slack"],
  check: checkSlack,
} satisfies PolicyKeys;

export function appOf(policy: Policy): SlackApp | undefined {
  return settingsOf(policy, slackKeys).slack;
}

function mistakeIn(policy: Policy, place: string, passkey = false): string | null {
  if (!appOf(policy)) return "needs the top-level key slack, which names the app";
  if (passkey) return "cannot go with passkey, which only the console can ask for";
  if (place === DIRECT) return null;
  if (!CHANNEL_ID.test(place))
    return `must be "${DIRECT}" or a channel's id, such as C012AB3CD, and not its name`;
  return policy.settings.visibility === "involved"
    ? `must be "${DIRECT}" under visibility: involved, since everyone in a channel would see the request`
    : null;
}

function checkSlack(policy: Policy, report: Report): void {
  for (const [index, { slack, passkey }] of policy.rules.entries()) {
    const mistake = slack !== undefined && mistakeIn(policy, slack, passkey);
    if (mistake) report(["rules", index, "slack"], mistake);
  }
  const app = appOf(policy);
  if (!app) return;
  // An agent that could call Slack as this app could rewrite what an approver reads above the button.
  for (const { name, settings } of policy.upstreams.values())
    for (const key of ["bot_token", "signing_secret"] as const)
      if (JSON.stringify(settings).includes(`"${app[key]}"`))
        report(
          ["slack", key],
          `is also a credential of the upstream "${name}". Give agents another Slack app`,
        );
}
