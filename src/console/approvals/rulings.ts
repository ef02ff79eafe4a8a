import * as z from "zod";
import { parseJson } from "../../core/json/parse.ts";
import { assertionProblem, assertionSchema } from "../../core/passkey/assertion.ts";
import { type SignedRuling, statementChallenge } from "../../core/passkey/statement.ts";
import { counted } from "../../core/plural.ts";
import { PEOPLE } from "../../core/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import { approveAction, denyAction, type PersonsRuling } from "../../gate/rulings.ts";
import { approveStanding } from "../../gate/standing.ts";
import { faultRefusal, revisit, type Visit } from "../../gate/visit.ts";
import { passkeysOf } from "../../state/control/login/passkeys.ts";
import { askControl } from "../../state/links.ts";
import type { Ruled } from "../../state/shard/approvals.ts";
import { newChallenge, openChallenge } from "../login/challenge.ts";
import { actionHref, href } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form, receiptRefusal } from "../route.ts";
import { type RulingForm, rulingFormSchema, statementOf } from "./ruling-form.ts";

const answerSchema = assertionSchema.extend({ ticket: z.string() });

export const rulingChallenge = form(
  { path: "/rulings/challenge", name: "action.approve", access: PEOPLE, body: rulingFormSchema },
  async ({ visit, body }) => {
    const { ticket, nonce } = newChallenge(visit);
    const challenge = statementChallenge(statementOf(visit.caller.id, body, nonce));
    const allowCredentials = visit.directory
      .get(passkeysOf(visit.caller.id))
      .map(({ credential_id }) => ({ type: "public-key", id: credential_id }));
    return Response.json({ ticket, options: { challenge, allowCredentials } });
  },
);

/** Spends the challenge too: an approval that a kill has withdrawn must not come back by a replay. */
async function signedRuling(visit: Visit, ruling: RulingForm, text: string): Promise<SignedRuling | Refusal> {
  const json = parseJson(text, "The passkey's answer");
  const answer = isRefusal(json) ? undefined : answerSchema.safeParse(json.value).data;
  if (!answer) return refuse("bad_request", "The passkey's answer is malformed.");
  const { ticket, ...assertion } = answer;
  const challenge = openChallenge(visit, ticket);
  if (isRefusal(challenge)) return challenge;
  const passkey = visit.directory
    .get(passkeysOf(visit.caller.id))
    .find(({ credential_id }) => credential_id === assertion.credential_id);
  if (!passkey) return refuse("forbidden", "That passkey is not one of yours.");
  const statement = statementOf(visit.caller.id, ruling, challenge.nonce);
  const problem = assertionProblem(assertion, passkey, statementChallenge(statement));
  if (problem) return refuse("forbidden", `The passkey's answer ${problem}.`);
  const replayed = await askControl(visit.links, "spendChallenge", challenge);
  return replayed ?? { statement, public_key: passkey.public_key, origin: passkey.origin, ...assertion };
}

/** Each action starts over by itself after a stale epoch, since the challenge cannot be spent twice. */
async function rule(
  visit: Visit,
  { decision, limits }: RulingForm,
  ruling: PersonsRuling,
): Promise<Ruled | Refusal> {
  const ruled = await revisit(visit, (later) => {
    if (decision === "deny") return denyAction(later, ruling);
    return limits ? approveStanding(later, ruling, limits) : approveAction(later, ruling);
  }).catch((error) => faultRefusal("console.ruling", error));
  return isRefusal(ruled) ? receiptRefusal(visit, `action.${decision}`, ruled) : ruled;
}

export const rulings = form(
  { path: "/rulings", name: "action.rule", access: PEOPLE, body: rulingFormSchema },
  async ({ visit, body }) => {
    const { decision, actions, comment, limits } = body;
    const passkey = body.passkey ? await signedRuling(visit, body, body.passkey) : null;
    if (isRefusal(passkey)) return passkey;
    const outcomes = await Promise.all(
      actions.map(({ id, action_hash }) =>
        rule(visit, body, { id, actionHash: action_hash, comment, passkey }),
      ),
    );
    const refusals = outcomes.filter(isRefusal);
    const [first] = refusals;
    const only = actions.length === 1 ? actions[0] : undefined;
    if (only && first) return first;
    const verb = decision === "approve" ? "approved" : "denied";
    if (only)
      return redirect(
        visit,
        actionHref(only.id),
        `You ${verb} it${limits ? ", with a standing grant" : ""}.`,
      );
    const done = `You ${verb} ${counted(actions.length - refusals.length, "action")}.`;
    const causes = [...new Set(refusals.map(({ detail }) => detail))].join(" ");
    return first
      ? redirect(visit, href("/"), `${done} ${refusals.length} could not be ${verb}: ${causes}`, "warn")
      : redirect(visit, href("/"), done);
  },
);
