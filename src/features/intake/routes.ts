import * as z from "zod";
import { type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { isJsonObject, type JsonObject } from "../../kernel/model/json/value.ts";
import { AGENTS } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { timestamp } from "../../kernel/model/time.ts";
import { type Conversation, MAX_ROUNDS, MAX_WORDS_LENGTH } from "./conversation.ts";
import { beginIntake, continueIntake } from "./intake.ts";

const text = z.string();
const words = text.trim().min(1).max(MAX_WORDS_LENGTH).optional();
const structured = {
  operation: text.min(1).max(200).optional(),
  parameters: z
    .custom<JsonObject>(isJsonObject, "must be an object")
    .meta({
      type: "object",
      description: "{path, query, body}, as in an action, or values by their fields' names.",
    })
    .optional(),
};

const intakeSchema = z.object({
  id: text,
  status: z.enum(["needs_input", "complete"]),
  operation: text.nullable(),
  parameters: z
    .object({ path: z.unknown(), query: z.unknown(), body: z.unknown() })
    .describe("What it has so far."),
  missing: z.array(text).describe('The missing or ill-typed fields, or "operation".'),
  questions: z
    .array(text)
    .describe("One for each of those. An answer without a field's name is for the first."),
  choices: z.array(text).describe("The likeliest operations, while none is chosen."),
  rounds_left: z.int(),
  expires_at: text,
  action_id: text.optional(),
});

export type IntakeRecord = z.infer<typeof intakeSchema>;

function recordOf(conversation: Conversation | Refusal): IntakeRecord | Refusal {
  if (isRefusal(conversation)) return conversation;
  const { id, operation, values, questions, choices, round, expiresAt, actionId } = conversation;
  return {
    id,
    status: actionId ? "complete" : "needs_input",
    operation,
    parameters: values,
    missing: questions.map(({ name }) => name),
    questions: questions.map((question) => question.text),
    choices,
    rounds_left: MAX_ROUNDS - round,
    expires_at: timestamp(expiresAt),
    action_id: actionId ?? undefined,
  };
}

const begin = endpoint(
  {
    method: "post",
    path: "/intake",
    name: "intake.begin",
    summary: "Turn a goal or a partial command into questions, or into an action",
    access: AGENTS,
    body: z
      .strictObject({ goal: words, ...structured })
      .refine(({ goal, operation }) => goal || operation, "give a goal or an operation"),
    reply: intakeSchema,
  },
  async ({ context, request, body: { goal, ...given } }) =>
    recordOf(
      await beginIntake(context, { words: goal, ...given }, request.headers.get("idempotency-key") || null),
    ),
);

const answer = endpoint(
  {
    method: "post",
    path: "/intake/{id}",
    name: "intake.answer",
    summary: "Answer its questions. An empty body gives its state again",
    access: AGENTS,
    body: z.strictObject({ answer: words, ...structured }),
    reply: intakeSchema,
  },
  async ({ context, param, body: { answer, ...given } }) =>
    recordOf(await continueIntake(context, param("id"), { words: answer, ...given })),
);

export const intakeEndpoints: Endpoint[] = [begin, answer];
