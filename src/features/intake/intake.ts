import { proposeAction } from "../../kernel/actions/propose.ts";
import { NO_MARKS } from "../../kernel/call.ts";
import type { CallerContext } from "../../kernel/context.ts";
import { hashJson } from "../../kernel/model/hash.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { killedRefusal } from "../../kernel/shard/wording.ts";
import {
  type Conversation,
  checkOpenLimit,
  findConversation,
  LIFETIME,
  MAX_ROUNDS,
  saveActionId,
  saveRound,
} from "./conversation.ts";
import { type IntakeMessage, refine } from "./refine.ts";

const NO_SUCH_CONVERSATION = refuse(
  "not_found",
  "There is no such conversation. Each ends an hour after it began.",
);
const NOTHING_NEW = hashJson({});

function find({ env, caller, session, clock }: CallerContext, id: string): Promise<Conversation | null> {
  return findConversation(env.DB, { id, agent: caller.id, session: session?.id, now: clock.now() });
}

/** A killed agent's text must not reach the model. Narrower kills are checked on the action itself. */
function stopped({ snapshot, caller }: CallerContext): Refusal | null {
  const kill = snapshot.killCovering({
    agent: caller.id,
    upstream: "",
    subjects: [{ operation: "", type: "read" }],
  });
  return kill ? killedRefusal(kill) : null;
}

/** Safe to repeat, and to race: the shard makes one action for one intent and request. */
async function conclude(context: CallerContext, conversation: Conversation): Promise<Conversation | Refusal> {
  const { id, request, origin } = conversation;
  if (!request || conversation.actionId) return conversation;
  const body = new TextEncoder().encode(request.body);
  const call = { ...NO_MARKS, intent: id, origin, request: { ...request, body } };
  const proposed = await proposeAction(context, { call, count: 1, window: {} });
  if (isRefusal(proposed)) return { ...proposed, facts: { ...proposed.facts, intake_id: id } };
  await saveActionId(context.env.DB, id, proposed.actionId);
  return { ...conversation, actionId: proposed.actionId };
}

/** For a message that cannot be a new round. Only a repeat of the last one, or an empty one, is answered. */
function repeated(
  context: CallerContext,
  conversation: Conversation,
  message: IntakeMessage,
): Promise<Conversation | Refusal> | Refusal {
  if ([conversation.lastMessage, NOTHING_NEW].includes(hashJson(message)))
    return conclude(context, conversation);
  const state = conversation.request ? "is complete already" : "has taken another message meanwhile";
  return refuse("conflict", `The conversation ${state}, so this one was not used.`, {
    actionId: conversation.actionId ?? undefined,
  });
}

/** A list of what is missing can name `operation`, so that may come back among the parameters. */
function withOperation(conversation: Conversation, message: IntakeMessage): IntakeMessage {
  const { operation, ...parameters } = message.parameters ?? {};
  const names = !conversation.operation && !message.operation && typeof operation === "string";
  return names ? { ...message, operation, parameters } : message;
}

async function takeRound(
  context: CallerContext,
  conversation: Conversation,
  message: IntakeMessage,
): Promise<Conversation | Refusal> {
  const lastMessage = hashJson(message);
  const refusal =
    stopped(context) ?? (await refine(context, conversation, withOperation(conversation, message)));
  if (refusal) return refusal;
  const next = { ...conversation, round: conversation.round + 1, lastMessage };
  // Durable before the action is proposed: after a crash, a repeat proposes this same request.
  const saved = await saveRound(context.env.DB, next);
  if (isRefusal(saved)) return saved;
  if (saved) return conclude(context, next);
  const winner = await find(context, conversation.id);
  return winner ? repeated(context, winner, message) : NO_SUCH_CONVERSATION;
}

/** With the same `key`, the same first message finds the conversation that it began before. */
export async function beginIntake(
  context: CallerContext,
  message: IntakeMessage,
  key: string | null,
): Promise<Conversation | Refusal> {
  const { caller, session, clock, env } = context;
  // A request that is retried under a newer epoch keeps its id, and so finds its conversation too.
  const id = `int_${hashJson([session?.id ?? caller.id, key ?? context.id, message]).slice(-32)}`;
  const earlier = await find(context, id);
  if (earlier) return conclude(context, earlier);
  const now = clock.now();
  const full = await checkOpenLimit(env.DB, caller.id, now);
  if (full) return full;
  const conversation: Conversation = {
    id,
    agent: caller.id,
    session: session?.id,
    expiresAt: now + LIFETIME,
    round: 0,
    lastMessage: "",
    origin: {
      intake_id: id,
      goal: message.words ?? null,
      answers: [],
      operation_chosen_by: "requester",
      model_fields: [],
    },
    words: [],
    operation: null,
    choices: [],
    values: { path: {}, query: {}, body: {} },
    unplaced: {},
    declined: [],
    questions: [],
    request: null,
    actionId: null,
  };
  return takeRound(context, conversation, message);
}

export async function continueIntake(
  context: CallerContext,
  id: string,
  message: IntakeMessage,
): Promise<Conversation | Refusal> {
  const conversation = await find(context, id);
  if (!conversation) return NO_SUCH_CONVERSATION;
  if (conversation.request || hashJson(message) === NOTHING_NEW)
    return repeated(context, conversation, message);
  if (conversation.round >= MAX_ROUNDS)
    return refuse("conflict", `The conversation has had its ${MAX_ROUNDS} rounds. Begin another.`);
  const { words, operation, parameters } = message;
  const questions = conversation.questions.slice(0, parameters ? undefined : 1);
  conversation.origin.answers.push({
    question: questions.map(({ text }) => text.replaceAll("\n", " ")).join(" "),
    answer: [words, operation, parameters && JSON.stringify(parameters)].filter(Boolean).join(" "),
  });
  return takeRound(context, conversation, message);
}
