import * as z from "zod";
import { receiptRefusal } from "../../app/changes.ts";
import { prepareApproval, prepareDenial } from "../../kernel/actions/votes.ts";
import {
  asCaller,
  ask,
  type CallerContext,
  faultRefusal,
  type RequestContext,
} from "../../kernel/context.ts";
import type { Credentials } from "../../kernel/identify.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { log } from "../../kernel/runtime/log.ts";
import type { ReceiptRef } from "../../kernel/shard/approvals.ts";
import { section } from "./model/blocks.ts";
import { buttonSchema, CHOICES } from "./model/button.ts";
import { personFor } from "./people.ts";
import type { SlackApp } from "./policy-keys.ts";
import { callSlack } from "./web-api.ts";

/** Text that holds JSON. */
const json = z.string().transform((text, context): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    context.addIssue({ code: "custom", message: "is not JSON" });
    return z.NEVER;
  }
});

/** Slack's `block_actions` payload, for one of the gateway's buttons. */
export const pressSchema = json.pipe(
  z.object({
    type: z.literal("block_actions"),
    user: z.object({ id: z.string() }),
    channel: z.object({ id: z.string() }),
    actions: z.tuple([z.object({ action_id: z.enum(CHOICES), value: json.pipe(buttonSchema) })]),
  }),
);
type Press = z.infer<typeof pressSchema>;

async function vote(context: CallerContext, app: SlackApp, press: Press): Promise<ReceiptRef | Refusal> {
  const [{ action_id: decision, value: button }] = press.actions;
  const via = { slack: { workspace: app.workspace, user: press.user.id } };
  const request = { id: button.id, actionHash: button.hash, comment: null, passkey: null, via };
  const prepared = await (decision === "approve" ? prepareApproval : prepareDenial)(context, request);
  if (isRefusal(prepared)) return prepared;
  return "approving" in prepared
    ? ask(context, prepared.shard, "approveInSlack", { ...prepared.approving, button })
    : ask(context, prepared.shard, "denyInSlack", { ...prepared.denying, button });
}

/** Slack is asked who the user is at each press, so that a guest or a changed address counts at once. */
async function decide(context: RequestContext, app: SlackApp, press: Press): Promise<ReceiptRef | Refusal> {
  const found = await callSlack(context, app, "users.info", { user: press.user.id });
  if ("error" in found) return refuse("unavailable", found.error);
  const credentials: Credentials = {
    epoch: context.cache.current.epoch,
    identify(snapshot) {
      const caller = personFor(snapshot, found.value.user);
      return isRefusal(caller) ? caller : { caller, key: null };
    },
  };
  return asCaller(context, credentials, async (asPerson) => {
    const recorded = await vote(asPerson, app, press);
    return isRefusal(recorded)
      ? receiptRefusal(asPerson, `action.${press.actions[0].action_id}`, recorded)
      : recorded;
  });
}

/** A decision shows in the message itself. Of anything else, only the one who pressed is told. */
export async function answerPress(context: RequestContext, app: SlackApp, press: Press): Promise<void> {
  const decided = await decide(context, app, press).catch((error) => faultRefusal("slack.press", error));
  if (!isRefusal(decided) && decided.receiptId) return;
  const lines = isRefusal(decided)
    ? // A fault may have come after the decision was stored.
      [
        decided.refused === "unavailable"
          ? "Your decision may not have been recorded."
          : "Your decision was not recorded.",
        decided.detail,
      ]
    : ["Your decision has been recorded already."];
  const told = await callSlack(context, app, "chat.postEphemeral", {
    channel: press.channel.id,
    user: press.user.id,
    text: lines[0] ?? "",
    blocks: JSON.stringify(section(lines)),
  });
  log("slack_press", {
    user: press.user.id,
    refusal: isRefusal(decided) ? decided.refused : null,
    error: "error" in told ? told.error : null,
  });
}
