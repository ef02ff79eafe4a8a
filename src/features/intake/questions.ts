import { quoted, shorten, visible } from "../../kernel/model/text.ts";
import type { Conversation, Question } from "./conversation.ts";
import type { Template } from "./template.ts";
import { expectationOf, faultOf, valueIn } from "./values.ts";

/** The answer that leaves an optional field out. */
export const NONE = "none";

export function operationQuestion(choices: Template[]): Question {
  const lines = choices.map(
    ({ operation, description }, index) =>
      `${index + 1}. ${visible(operation.name)}${description && `: ${visible(shorten(description.trim(), 100))}`}`,
  );
  return {
    name: "operation",
    text: ["Which operation do you mean? Give its number or name.", ...lines].join("\n"),
  };
}

/** What is missing or ill-typed. A model's wording never replaces the field's name and type. */
export function fieldQuestions(
  { values, words, declined }: Conversation,
  template: Template,
  wordings: ReadonlyMap<string, string>,
): Question[] {
  const identifiers = template.fields.filter(({ isIdentifier }) => isIdentifier);
  // "Refund that customer" is about something, even where the service does not insist on knowing what.
  const [target] =
    words.length > 0 && identifiers.every((one) => !one.required && valueIn(values, one) === undefined)
      ? identifiers.filter(({ name }) => !declined.includes(name))
      : [];
  return template.fields.flatMap((field) => {
    const { name, required, isAmount, hint } = field;
    const value = valueIn(values, field);
    const isAbsent = value === undefined || (required && value === "");
    const fault = isAbsent ? null : faultOf(template, field, value);
    // Without an amount, "refund half of it" would become a refund of everything.
    const isWanted =
      required || field === target || (isAmount && words.length > 0 && !declined.includes(name));
    if (isAbsent ? !isWanted : !fault) return [];
    const expected = expectationOf(field);
    const sentences = [
      fault,
      wordings.get(name),
      `What is ${quoted(name)} for ${visible(template.operation.name)}${expected ? ` (${expected})` : ""}?`,
      hint,
      !required && `Answer "${NONE}" to leave it out.`,
    ];
    return [{ name, text: sentences.filter(Boolean).join(" ") }];
  });
}
