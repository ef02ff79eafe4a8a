import { RequestBindings, SubjectBindings } from "../policy/cel/bindings.ts";
import type { Bindings, Expression } from "../policy/cel/expression.ts";
import type { Operation } from "../policy/operation.ts";
import type { Policy } from "../policy/policy.ts";
import { isRefusal, type Refusal, refuse } from "../refusal.ts";
import { quoted, shorten } from "../text.ts";
import type { DescribedSubject, RequestFacts } from "./action.ts";
import { MAX_TARGET_LENGTH } from "./action.ts";
import { findAmbiguity } from "./ambiguity.ts";
import { type Amount, comparableAmount, formatUnits, parseUnits } from "./amount.ts";
import { missingFields, typeFields } from "./fields.ts";
import { type Doubts, noDoubts } from "./form.ts";

const MAX_SUMMARY_LENGTH = 500;

/** The expression's value as text; null when it is absent. */
function scalar(expression: Expression, bindings: Bindings, role: string): string | null | Refusal {
  const evaluation = expression.evaluate(bindings);
  if ("error" in evaluation) {
    if (evaluation.missingKey) return null;
    return refuse(
      "bad_request",
      `The ${role} (${expression.source}) cannot be worked out: ${evaluation.error}.`,
    );
  }
  const { value } = evaluation;
  if (value === null) return null;
  if (typeof value === "string" || typeof value === "bigint" || typeof value === "number")
    return String(value);
  return refuse("bad_request", `The ${role} (${expression.source}) must be one text or number.`);
}

/** Where the policy goes by the target, one thing may have only one spelling. */
function targetOf(policy: Policy, operation: Operation, bindings: Bindings): string | null | Refusal {
  const target = operation.target ? scalar(operation.target, bindings, "target") : null;
  if (target === null || isRefusal(target)) return target;
  if (target.length > MAX_TARGET_LENGTH || !target.isWellFormed())
    return refuse("bad_request", `The target must be whole text of at most ${MAX_TARGET_LENGTH} characters.`);
  if (/^[\s\p{Cc}\u200b\u2060]|[\s\p{Cc}\u200b\u2060]$/u.test(target) && policy.goesByTarget(operation))
    return refuse(
      "ambiguous_request",
      `The target ${quoted(target)} begins or ends with white space, which some services drop.`,
    );
  return operation.target_ignores_case ? target.toLowerCase() : target;
}

function amountOf(expression: Expression, bindings: Bindings): Amount | Refusal {
  const text = scalar(expression, bindings, "amount");
  if (text === null || isRefusal(text)) return text;
  const units = parseUnits(text);
  const bad = (problem: string): Refusal =>
    refuse("bad_request", `The amount (${expression.source}) is ${quoted(text)}, ${problem}.`);
  if (units === null) {
    return bad(
      text.startsWith("-")
        ? "and it may not be negative"
        : "which is not a plain decimal number such as 9000 or 90.5",
    );
  }
  const amount = formatUnits(units);
  return comparableAmount(amount) === null
    ? bad("which has more digits than can be compared exactly")
    : amount;
}

/**
 * Reads one operation's target, amount and summary from a parsed request. Declared fields get their
 * types in `facts` itself, so forward the request's own bytes and never these values.
 */
export function describeSubject(
  policy: Policy,
  operation: Operation,
  facts: RequestFacts,
  doubts: Doubts = noDoubts(),
): DescribedSubject | Refusal {
  const refusal = findDoubt(policy, operation, facts, doubts);
  if (refusal) return refusal;
  const bindings = new RequestBindings(facts);
  const target = targetOf(policy, operation, bindings);
  if (isRefusal(target)) return target;
  const amount = operation.amount ? amountOf(operation.amount, bindings) : "0";
  if (isRefusal(amount)) return amount;

  const subject = { operation: operation.name, type: operation.type, target, amount };
  // A summary is only a title: without one, the approver still sees every parameter.
  const summary =
    operation.summary && scalar(operation.summary, new SubjectBindings(facts, subject), "summary");
  return {
    ...subject,
    known: operation.known,
    sensitivity: operation.sensitivity,
    summary: typeof summary === "string" ? shorten(summary.toWellFormed(), MAX_SUMMARY_LENGTH) : null,
    facts,
  };
}

function findDoubt(
  policy: Policy,
  operation: Operation,
  facts: RequestFacts,
  doubts: Doubts,
): Refusal | null {
  const doubt =
    typeFields(operation, facts, doubts) ??
    findAmbiguity(operation, policy.readsOf(operation), facts, doubts);
  if (doubt) return doubt;
  const missing = missingFields(operation, facts);
  if (missing.length === 0) return null;
  const cause = facts.unreadable ? ` The body cannot be read: ${facts.unreadable}.` : "";
  return refuse(
    "bad_request",
    `${operation.name} requires ${missing.map((name) => `"${name}"`).join(", ")}.${cause}`,
  );
}
