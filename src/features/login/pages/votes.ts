import * as z from "zod";
import { type VoteForm, voteFormSchema } from "../../../app/console/approvals/vote-form.ts";
import { form } from "../../../app/console/route.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { parseJson } from "../../../kernel/model/json/parse.ts";
import { assertionProblem, assertionSchema } from "../../../kernel/model/passkey/assertion.ts";
import {
  type SignedVote,
  type Statement,
  statementChallenge,
} from "../../../kernel/model/passkey/statement.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { newChallenge, openChallenge } from "./challenge.ts";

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
export async function verifyVote(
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

/** Built from the form both before and after the passkey answers, so that another action or decision breaks the signature. */
function statementOf(person: string, { decision, actions }: VoteForm, nonce: string): Statement {
  return { type: "countersign.ruling", person, decision, actions, nonce };
}
