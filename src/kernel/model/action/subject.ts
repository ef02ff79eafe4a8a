import { RequestBindings, SubjectBindings } from "../policy/cel/bindings.ts";
import { type Bindings, type Expression, namesRead } from "../policy/cel/expression.ts";
import type { Operation } from "../policy/operation.ts";
import type { Policy } from "../policy/policy.ts";
import { isRefusal, type Refusal, refuse } from "../refusal.ts";
import { quoted, shorten } from "../text.ts";
import { type DescribedSubject, type Knowledge, MAX_TARGET_LENGTH, type RequestFacts } from "./action.ts";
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
    // The library's message may quote a value, and an agent is shown no fact.
    const error =
      namesRead("facts", [expression]).length > 0 ? "a fact is not as it expects" : evaluation.error;
    return refuse("bad_request", `The ${role} (${expression.source}) cannot be worked out: ${error}.`);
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
      `The target begins or ends with white space, which some services drop.`,
    );
  return operation.target_ignores_case ? target.toLowerCase() : target;
}

function amountOf(expression: Expression, bindings: Bindings): Amount | Refusal {
  const text = scalar(expression, bindings, "amount");
  if (text === null || isRefusal(text)) return text;
  const units = parseUnits(text);
  const bad = (problem: string): Refusal =>
    refuse(
      "bad_request",
      `The amount (${expression.source}) is ${namesRead("facts", [expression]).length > 0 ? "a value" : quoted(text)}, ${problem}.`,
    );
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
  return valuesOf(policy, operation, facts);
}

function currencyOf(expression: Expression, bindings: Bindings): string | null | Refusal {
  const code = scalar(expression, bindings, "currency");
  if (code === null || isRefusal(code)) return code;
  return /^[A-Za-z]{3}$/.test(code)
    ? code.toUpperCase()
    : refuse(
        "bad_request",
        `The currency (${expression.source}) is not a code of three letters, such as USD.`,
      );
}

/** Works out an operation's values from a request that has been checked, as far as the facts are known. */
export function valuesOf(
  policy: Policy,
  operation: Operation,
  facts: RequestFacts,
): DescribedSubject | Refusal {
  const awaits: string[] = [];
  const isReady = (expression: Expression | undefined, bindings: Bindings): expression is Expression => {
    const unread =
      expression && operation.lookUps.size > 0 ? unreadFacts(expression, bindings, facts.knowledge) : [];
    awaits.push(...unread);
    return expression !== undefined && unread.length === 0;
  };
  const bindings = new RequestBindings(facts);
  const target = isReady(operation.target, bindings) ? targetOf(policy, operation, bindings) : null;
  if (isRefusal(target)) return target;
  const amount = isReady(operation.amount, bindings)
    ? amountOf(operation.amount, bindings)
    : operation.amount
      ? null
      : "0";
  if (isRefusal(amount)) return amount;
  const currency = isReady(operation.currency, bindings) ? currencyOf(operation.currency, bindings) : null;
  if (isRefusal(currency)) return currency;
  const decimals = currency
    ? policy.upstreams.get(operation.name.split(".")[0] ?? "")?.settings.decimals[currency]
    : undefined;
  const subject = {
    operation: operation.name,
    type: operation.type,
    target,
    amount,
    ...(operation.formerly && { formerly: operation.formerly }),
    ...(currency && { currency }),
    ...(decimals !== undefined && { decimals }),
  };
  // A summary is only a title: without one, the approver still sees every parameter.
  const titling = new SubjectBindings(facts, subject);
  const summary = isReady(operation.summary, titling) && scalar(operation.summary, titling, "summary");
  return {
    ...subject,
    known: operation.known,
    sensitivity: operation.sensitivity,
    summary: typeof summary === "string" ? shorten(summary.toWellFormed(), MAX_SUMMARY_LENGTH) : null,
    facts,
    ...(awaits.length > 0 && { awaits }),
  };
}

/** The facts that an expression needs and lacks. One that has a value without them needs none. */
export function unreadFacts(
  expression: Expression | undefined,
  bindings: Bindings,
  knowledge: Knowledge | undefined,
): string[] {
  const unread = namesRead("facts", [expression]).filter((name) => knowledge?.unread.includes(name) ?? true);
  return expression && unread.length > 0 && "error" in expression.evaluate(bindings) ? unread : [];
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
