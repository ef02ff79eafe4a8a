import type { JsonObject } from "../../kernel/model/json/value.ts";
import { PRESETS } from "../../kernel/model/policy/presets/index.ts";
import type { HttpOperationDocument } from "../../kernel/model/policy/schema/upstream.ts";

const PAGE = "per_page:integer page:integer";
const CURSOR = "limit:integer cursor";
const CONTACT = "first_name last_name unsubscribed:boolean";

/**
 * The usual arguments of a preset's operations, beyond those of the path. Each is `name`, which is text, or
 * `name:type`, and `!` marks one that the service requires. They are only shown to the model.
 */
export const PRESET_ARGUMENTS: Record<string, Record<string, string>> = {
  github: {
    "repos.getContent": "ref",
    "search.read": `q! ${PAGE}`,
    "issues.listForRepo": `state labels assignee since ${PAGE}`,
    "issues.create": "title! body labels:texts assignees:texts",
    "issues.update": "title body state labels:texts assignees:texts",
    "issues.addLabels": "labels:texts",
    "issues.addAssignees": "assignees:texts",
    "issues.createComment": "body!",
    "issues.updateComment": "body!",
    "pulls.list": `state head base ${PAGE}`,
    "pulls.create": "title head! base! body draft:boolean",
    "pulls.update": "title body state base",
    "pulls.requestReviewers": "reviewers:texts team_reviewers:texts",
    "pulls.createReview": "event body commit_id",
    "pulls.approve": "event body commit_id",
    "pulls.createReviewComment": "body! commit_id! path! line:integer side",
    "pulls.merge": "merge_method sha commit_title commit_message",
    "repos.merge": "base! head! commit_message",
    "repos.createCommitStatus": "state! context description target_url",
    "repos.createOrUpdateFileContents": "message! content!:base64 sha branch",
    "repos.deleteFile": "message! sha! branch",
    "repos.createRelease": "tag_name! name body draft:boolean prerelease:boolean",
    "repos.addCollaborator": "permission",
    "git.createRef": "ref! sha!",
    "git.updateRef": "sha!",
    "actions.createWorkflowDispatch": "ref! inputs:object",
  },
  stripe: {
    "refunds.create": "reason metadata:object",
    "paymentIntents.create": "amount!:integer currency! customer payment_method description confirm:boolean",
    "paymentIntents.update": "amount:integer description metadata:object",
    "payouts.create": "amount!:integer currency! destination description",
    "transfers.create": "amount:integer currency! destination! description",
    "customers.create": "email name phone description metadata:object",
    "customers.update": "email name phone description metadata:object",
    "customers.createBalanceTransaction": "amount!:integer currency! description",
    "creditNotes.create": "invoice! amount:integer reason memo",
    "invoices.create": "customer description collection_method days_until_due:integer",
    "invoiceItems.create": "customer invoice amount:integer currency description",
    "products.create": "name! description",
    "prices.create": "product currency! unit_amount:integer",
    "coupons.create": "id percent_off:number amount_off:integer currency duration",
  },
  slack: {
    "chat.postMessage": "channel! text thread_ts",
    "chat.postEphemeral": "channel! user! text",
    "chat.scheduleMessage": "channel! post_at!:integer text",
    "chat.update": "channel! ts! text",
    "chat.delete": "channel! ts!",
    "chat.getPermalink": "channel! message_ts!",
    "conversations.list": `types ${CURSOR}`,
    "conversations.history": `channel! oldest latest ${CURSOR}`,
    "conversations.replies": `channel! ts! ${CURSOR}`,
    "conversations.create": "name! is_private:boolean",
    "conversations.invite": "channel! users!",
    "conversations.setTopic": "channel! topic!",
    "reactions.add": "channel! timestamp! name!",
    "search.messages": "query! count:integer",
    "users.list": CURSOR,
  },
  resend: {
    "emails.send": "from subject text html",
    "contacts.create": `email! ${CONTACT}`,
    "contacts.update": CONTACT,
  },
  openai: {
    "responses.create": "model input instructions",
    "embeddings.create": "model! input!",
    "moderations.create": "model input!",
    "images.generate": "model prompt! size",
  },
};

const SCHEMAS: Record<string, JsonObject> = {
  texts: { type: "array", items: { type: "string" } },
  base64: { type: "string", description: "In base64" },
};

export interface PresetArgument {
  name: string;
  schema: JsonObject;
  isRequired: boolean;
}

/** What a preset can say of its operation. Nothing, once the policy has given that name another route. */
export function presetTool(
  preset: string | undefined,
  key: string,
  { match }: Pick<HttpOperationDocument, "match">,
): { title?: string; arguments: PresetArgument[] } {
  const operation = preset && PRESETS[preset]?.operations?.[key];
  if (!operation || operation.match !== match) return { arguments: [] };
  const listed = PRESET_ARGUMENTS[preset]?.[key] ?? "";
  return {
    // A preset's summary starts with the operation's title, as a literal.
    title: /^"([^"]+?) *"/.exec(String(operation.summary))?.[1],
    arguments: [...listed.matchAll(/(\w+)(!?)(?::(\w+))?/g)].map(([, name = "", mark, type = "string"]) => ({
      name,
      schema: SCHEMAS[type] ?? { type },
      isRequired: mark === "!",
    })),
  };
}
