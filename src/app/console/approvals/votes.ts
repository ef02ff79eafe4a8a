import * as z from "zod";
import { newChallenge, openChallenge } from "../../../features/login/pages/challenge.ts";
import { approveStanding } from "../../../kernel/actions/standing.ts";
import { approveAction, denyAction, type VoteRequest } from "../../../kernel/actions/votes.ts";
import { type CallerContext, faultRefusal, retryIfStale } from "../../../kernel/context.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { parseJson } from "../../../kernel/model/json/parse.ts";
import { assertionProblem, assertionSchema } from "../../../kernel/model/passkey/assertion.ts";
import { type SignedVote, statementChallenge } from "../../../kernel/model/passkey/statement.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import type { ReceiptRef } from "../../../kernel/shard/approvals.ts";
import { actionHref, href } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form, receiptRefusal } from "../route.ts";
import { statementOf, type VoteForm, voteFormSchema } from "./vote-form.ts";

const answerSchema = assertionSchema.extend({ ticket: z.string() });

export const voteChallenge = form(
  { path: "/rulings/challenge", name: "action.approve", access: PEOPLE, body: voteFormSchema },
  async ({ context, body }) => {
    const { ticket, nonce } = newChallenge(context);
    const challenge = statementChallenge(statementOf(context.caller.id, body, nonce));
    const allowCredentials = context.snapshot
      .get(passkeysOf(context.caller.id))
      .map(({ credential_id }) => ({ type: "public-key", id: credential_id }));
    return Response.json({ ticket, options: { challenge, allowCredentials } });
  },
);

/** Spends the challenge too: an approval that a kill has withdrawn must not come back by a replay. */
async function signedVote(
  context: CallerContext,
  vote: VoteForm,
  text: string,
): Promise<SignedVote | Refusal> {
  const json = parseJson(text, "The passkey's answer");
  const answer = isRefusal(json) ? undefined : answerSchema.safeParse(json.value).data;
  if (!answer) return refuse("bad_request", "The passkey's answer is malformed.");
  const { ticket, ...assertion } = answer;
  const challenge = openChallenge(context, ticket);
  if (isRefusal(challenge)) return challenge;
  const passkey = context.snapshot
    .get(passkeysOf(context.caller.id))
    .find(({ credential_id }) => credential_id === assertion.credential_id);
  if (!passkey) return refuse("forbidden", "That passkey is not one of yours.");
  const statement = statementOf(context.caller.id, vote, challenge.nonce);
  const problem = assertionProblem(assertion, passkey, statementChallenge(statement));
  if (problem) return refuse("forbidden", `The passkey's answer ${problem}.`);
  const replayed = await askControl(context.stubs, "spendChallenge", challenge);
  return replayed ?? { statement, public_key: passkey.public_key, origin: passkey.origin, ...assertion };
}

/** Each action starts over by itself after a stale epoch, since the challenge cannot be spent twice. */
async function rule(
  context: CallerContext,
  { decision, limits }: VoteForm,
  vote: VoteRequest,
): Promise<ReceiptRef | Refusal> {
  const recorded = await retryIfStale(context, (later) => {
    if (decision === "deny") return denyAction(later, vote);
    return limits ? approveStanding(later, vote, limits) : approveAction(later, vote);
  }).catch((error) => faultRefusal("console.ruling", error));
  return isRefusal(recorded) ? receiptRefusal(context, `action.${decision}`, recorded) : recorded;
}

export const votes = form(
  { path: "/rulings", name: "action.rule", access: PEOPLE, body: voteFormSchema },
  async ({ context, body }) => {
    const { decision, actions, comment, limits } = body;
    const passkey = body.passkey ? await signedVote(context, body, body.passkey) : null;
    if (isRefusal(passkey)) return passkey;
    const outcomes = await Promise.all(
      actions.map(({ id, action_hash }) =>
        rule(context, body, { id, actionHash: action_hash, comment, passkey }),
      ),
    );
    const refusals = outcomes.filter(isRefusal);
    const [first] = refusals;
    const only = actions.length === 1 ? actions[0] : undefined;
    if (only && first) return first;
    const verb = decision === "approve" ? "approved" : "denied";
    if (only)
      return redirect(
        context,
        actionHref(only.id),
        `You ${verb} it${limits ? ", with a standing grant" : ""}.`,
      );
    const done = `You ${verb} ${counted(actions.length - refusals.length, "action")}.`;
    const causes = [...new Set(refusals.map(({ detail }) => detail))].join(" ");
    return first
      ? redirect(context, href("/"), `${done} ${refusals.length} could not be ${verb}: ${causes}`, "warn")
      : redirect(context, href("/"), done);
  },
);
