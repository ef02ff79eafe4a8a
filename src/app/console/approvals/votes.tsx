import { type FoundAction, findAction } from "../../../kernel/actions/find.ts";
import { approveStanding } from "../../../kernel/actions/standing.ts";
import { approveAction, denyAction, type VoteRequest } from "../../../kernel/actions/votes.ts";
import { type CallerContext, faultRefusal, retryIfStale } from "../../../kernel/context.ts";
import { exceeds } from "../../../kernel/model/action/amount.ts";
import { narrowest } from "../../../kernel/model/action/standing.ts";
import { formatMoney, parseMoney } from "../../../kernel/model/money.ts";
import { counted } from "../../../kernel/model/plural.ts";
import type { StandingLimits } from "../../../kernel/model/policy/decide.ts";
import { standingSchema } from "../../../kernel/model/policy/schema/rules.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import type { ReceiptRef } from "../../../kernel/shard/approvals.ts";
import { receiptRefusal } from "../../changes.ts";
import { fieldRefusal, readFields } from "../input.ts";
import { actionHref, href } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form } from "../route.ts";
import { Badge, Card, Link, Table, Text } from "../ui/components.tsx";
import type { Markup, View } from "../ui/view.ts";
import { type VoteForm, voteFormSchema } from "./vote-form.ts";
import { amountOfActions, describeSeats, StatusBadge, titleOf } from "./wording.tsx";

/** A stale epoch retries each action alone: retrying the whole form would reuse the passkey's challenge. */
async function recordVote(
  context: CallerContext,
  { decision, limits }: Pick<VoteForm, "decision" | "limits">,
  vote: VoteRequest,
): Promise<ReceiptRef | Refusal> {
  const recorded = await retryIfStale(context, (later) => {
    if (decision === "deny") return denyAction(later, vote);
    return limits ? approveStanding(later, vote, limits) : approveAction(later, vote);
  }).catch((error) => faultRefusal("console.vote", error));
  return isRefusal(recorded) ? receiptRefusal(context, `action.${decision}`, recorded) : recorded;
}

/** Reads a standing grant's total as money, in the currency of its action. */
async function limitsOf(
  context: CallerContext,
  { limits, actions }: VoteForm,
): Promise<StandingLimits | null | Refusal> {
  if (limits?.amount === undefined) return limits;
  const found = await findAction(context, actions[0]?.id ?? "");
  if (isRefusal(found)) return found;
  const { action } = found;
  if (!action.currency) {
    const read = readFields(
      new URLSearchParams({ amount: limits.amount }),
      standingSchema.pick({ amount: true }),
    );
    return isRefusal(read) ? read : { ...limits, ...read.value };
  }
  const amount = parseMoney(limits.amount, action);
  if (isRefusal(amount)) return fieldRefusal({ amount: amount.detail });
  const most = action.decision.standing && narrowest(action.decision.standing).amount;
  const tooMuch =
    !!most && exceeds(amount, most) && `The rules permit a total of at most ${formatMoney(most, action)}.`;
  return fieldRefusal({ amount: tooMuch }) ?? { ...limits, amount };
}

interface Result {
  id: string;
  refusal: Refusal | null;
  found: FoundAction | Refusal;
}

function ResultCell({ refusal, found, verb }: Result & { verb: string }): Markup {
  if (refusal)
    return (
      <>
        <Badge tone="bad">Not {verb}</Badge> <Text>{refusal.detail}</Text>
      </>
    );
  if (isRefusal(found)) return <Badge>Recorded</Badge>;
  return (
    <>
      <StatusBadge {...found} />{" "}
      {found.waitingFor.length > 0 && `Still needs ${describeSeats(found.waitingFor)}`}
    </>
  );
}

function resultsView(results: Result[], verb: string): View {
  const refused = results.filter(({ refusal }) => refusal).length;
  const inbox = href("/", { view: "mine" });
  return {
    title: `You ${verb} ${counted(results.length - refused, "action")}.`,
    lead: refused > 0 && `${refused} could not be ${verb}.`,
    section: "inbox",
    address: inbox,
    tools: (
      <a class="button" href={inbox}>
        Back to the inbox
      </a>
    ),
    body: (
      <Card>
        <Table
          rows={results}
          empty=""
          columns={{
            Action: ({ id, found }) => (
              <Link href={actionHref(id)}>{isRefusal(found) ? id : shorten(titleOf(found.action), 160)}</Link>
            ),
            Amount: ({ found }) =>
              !isRefusal(found) && amountOfActions([{ ...found, count: found.action.count }]),
            Result: (result) => <ResultCell {...result} verb={verb} />,
          }}
        />
      </Card>
    ),
  };
}

export const votes = form(
  { path: "/rulings", name: "action.rule", access: PEOPLE, body: voteFormSchema },
  async ({ context, body, signIn }) => {
    const { decision, actions, comment } = body;
    const limits = await limitsOf(context, body);
    if (isRefusal(limits)) return limits;
    const passkey = body.passkey ? await signIn.verifyVote(context, body, body.passkey) : null;
    if (isRefusal(passkey)) return passkey;
    const outcomes = await Promise.all(
      actions.map(async ({ id, action_hash }) => {
        const recorded = await recordVote(
          context,
          { decision, limits },
          { id, actionHash: action_hash, comment, passkey },
        );
        return { id, refusal: isRefusal(recorded) ? recorded : null };
      }),
    );
    const verb = decision === "approve" ? "approved" : "denied";
    const only = outcomes.length === 1 ? outcomes[0] : undefined;
    if (only)
      return (
        only.refusal ??
        redirect(context, actionHref(only.id), `You ${verb} it${limits ? ", with a standing grant" : ""}.`)
      );
    // The votes are recorded, so a failure to read an action must not look like a refusal of the form.
    const read = (id: string) =>
      retryIfStale(context, (later) => findAction(later, id)).catch((error) =>
        faultRefusal("console.vote", error),
      );
    return resultsView(
      await Promise.all(outcomes.map(async (one) => ({ ...one, found: await read(one.id) }))),
      verb,
    );
  },
);
