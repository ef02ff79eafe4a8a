import type { CallerContext } from "../../kernel/context.ts";
import { asFieldType } from "../../kernel/model/action/fields.ts";
import type { Origin } from "../../kernel/model/action/origin.ts";
import { getMember, type JsonObject } from "../../kernel/model/json/value.ts";
import { suggestName } from "../../kernel/model/policy/nearest.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { decodeUtf8, quoted } from "../../kernel/model/text.ts";
import { findTemplate, isUsable, usableTemplates } from "./catalogue.ts";
import type { Conversation } from "./conversation.ts";
import { type Advice, askModel } from "./model.ts";
import { fieldQuestions, NONE, operationQuestion } from "./questions.ts";
import { requestFor } from "./request.ts";
import { rankTemplates } from "./search.ts";
import type { Template } from "./template.ts";
import { faultOf, placeValues, settleValues, setValue, takeParameters, valueIn } from "./values.ts";
import { hasUnclearUnit, isProseAnswer, namedValues, wasSaid, wholeAnswer } from "./words.ts";

const MAX_CHOICES = 8;
const MAX_MODEL_CANDIDATES = 30;

/** One message from the requester. `words` is its goal or its answer. */
export interface IntakeMessage {
  words?: string;
  operation?: string;
  parameters?: JsonObject;
}

interface Choice {
  template: Template;
  by: Origin["operation_chosen_by"];
  /** Undefined when no model has been asked yet. */
  advice?: Advice | null;
}

async function namedChoice(
  context: CallerContext,
  name: string,
  by: Choice["by"],
): Promise<Choice | Refusal> {
  const template = await findTemplate(context, name);
  if (isRefusal(template)) return template;
  if (template) return { template, by };
  const usable = (await usableTemplates(context)).map(({ operation }) => operation.name);
  return refuse("bad_request", `Intake has no operation ${quoted(name)}.${suggestName(name, usable)}`);
}

/** Returns the operations to offer when it cannot tell which one is meant. */
async function findChoice(
  context: CallerContext,
  conversation: Conversation,
  said = "",
): Promise<Choice | Template[] | Refusal> {
  const usable = await usableTemplates(context);
  if (usable.length === 0)
    return refuse("policy_blocked", "There is no operation that this agent could use now.");
  const picked = (/^\d+$/.test(said) && conversation.choices[Number(said) - 1]) || said;
  const [named, rival] = usable.filter(({ upstream, operation: { name } }) =>
    [picked, `${upstream.name}.${picked}`].includes(name),
  );
  if (named && !rival) {
    // The number of a choice must never be taken for an amount.
    conversation.words.pop();
    return { template: named, by: "requester" };
  }
  // The latest words come first: they correct the earlier ones.
  const { ranked, leader } = rankTemplates(usable, conversation.words.toReversed().join(" "));
  const candidates = [...new Set([...ranked, ...usable])].slice(0, MAX_MODEL_CANDIDATES);
  const advice = said === "" ? null : await askModel(context, conversation, candidates);
  const advised = candidates.find(({ operation }) => operation.name === advice?.operation);
  if (advised) return { template: advised, by: "model", advice };
  return leader ? { template: leader, by: "search", advice: null } : candidates.slice(0, MAX_CHOICES);
}

/** A model fills only gaps, only in the operation's own fields, and only with what the requester said. */
function takeAdvice(
  { values, words, declined, origin }: Conversation,
  template: Template,
  advice: Advice,
): boolean {
  const before = origin.model_fields.length;
  for (const field of template.fields) {
    const proposed = getMember(advice.values, field.name);
    const present = valueIn(values, field);
    const isSettled =
      present !== undefined && (present === null || faultOf(template, field, present) === null);
    if (proposed === undefined || isSettled || declined.includes(field.name) || !wasSaid(proposed, words))
      continue;
    if (hasUnclearUnit(field, proposed, words)) continue;
    const typed = field.type ? asFieldType(proposed, field.type) : proposed;
    if (typed === undefined || faultOf(template, field, typed) !== null) continue;
    setValue(values, field, typed);
    origin.model_fields.push(field.name);
  }
  return origin.model_fields.length > before;
}

/** Takes values from free text: those given by name, then a model's, then the answer as a whole. */
async function takeWords(
  context: CallerContext,
  conversation: Conversation,
  { template, ...choice }: Choice,
  texts: string[],
): Promise<Advice | null> {
  const { values, questions } = conversation;
  const asked = conversation.operation
    ? template.fields.find(({ name }) => name === questions[0]?.name)
    : undefined;
  const [answer = ""] = texts;
  const isProse = asked && isProseAnswer(answer, asked, template.fields);
  const named = isProse ? [] : texts.flatMap((text) => [...namedValues(text, template.fields)]);
  // What a goal only mentions does not replace a parameter that came with it.
  for (const [field, value] of named)
    if (asked || valueIn(values, field) === undefined) setValue(values, field, value);
  const isOneWord = asked && named.length === 0 && !/\s/.test(answer);
  const mustAsk = choice.advice === undefined && texts.length > 0 && !isOneWord;
  const advice = mustAsk ? await askModel(context, conversation, [template]) : (choice.advice ?? null);
  const isAdvised = advice !== null && takeAdvice(conversation, template, advice);
  if (asked && answer !== "" && named.length === 0 && !isAdvised) {
    const value = !asked.required && answer.toLowerCase() === NONE ? null : wholeAnswer(answer, asked);
    if (value !== undefined) setValue(values, asked, value);
  }
  return advice;
}

async function fill(
  context: CallerContext,
  conversation: Conversation,
  choice: Choice,
  said?: string,
): Promise<Refusal | null> {
  const { template } = choice;
  const { values, origin } = conversation;
  const { name } = template.operation;
  const stray = placeValues(conversation, template);
  if (stray !== undefined)
    return refuse("bad_request", `${name} has no place for ${quoted(stray)} as it was given.`);
  const texts = conversation.operation ? [said ?? []].flat() : conversation.words;
  const advice = await takeWords(context, conversation, choice, texts);
  settleValues(conversation, template);
  origin.operation_chosen_by = choice.by;
  conversation.operation = name;
  conversation.choices = [];
  conversation.questions = fieldQuestions(conversation, template, advice?.wordings ?? new Map());
  if (conversation.questions.length > 0) {
    return isUsable(context, template)
      ? null
      : refuse("policy_blocked", `No rule lets this agent use ${name}.`);
  }
  const request = await requestFor(context.snapshot.policy, template, values);
  if (isRefusal(request)) return request;
  conversation.request = { ...request, body: decodeUtf8(request.body) };
  return null;
}

/** Works one message into the conversation, which then has either questions or a request. */
export async function refine(
  context: CallerContext,
  conversation: Conversation,
  message: IntakeMessage,
): Promise<Refusal | null> {
  const { words, operation = conversation.operation, parameters = {} } = message;
  if (conversation.operation && operation !== conversation.operation)
    return refuse(
      "conflict",
      `This conversation is about ${conversation.operation}. Begin another for a different operation.`,
    );
  if (words) conversation.words.push(words);
  takeParameters(conversation, parameters);
  const by = conversation.operation ? conversation.origin.operation_chosen_by : "requester";
  const choice = await (operation
    ? namedChoice(context, operation, by)
    : findChoice(context, conversation, words));
  if (isRefusal(choice)) return choice;
  if (!Array.isArray(choice)) return fill(context, conversation, choice, words);
  conversation.choices = choice.map((template) => template.operation.name);
  conversation.questions = [operationQuestion(choice)];
  return null;
}
