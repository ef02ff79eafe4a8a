import { type CelInput, type CelValue, isCelError, parse, plan } from "@bufbuild/cel";
import { errorMessage, shorten, visible } from "../../text.ts";
import { environment, MAX_RULE_STEPS, meter } from "./functions.ts";
import { harden } from "./harden.ts";
import { expandConditions, type NamedConditions } from "./named.ts";
import { ANY_KEY, type Expr, inspect, type Read, type Variables } from "./syntax.ts";

const MAX_EXPRESSION_LENGTH = 4096;

export type Bindings = Record<string, CelInput>;

export type Evaluation = { value: CelValue } | { error: string; missingKey: boolean };

export interface Expression {
  source: string;
  reads: Read[];
  /** Each is an error when it is evaluated. */
  unknownZones: string[];
  evaluate(bindings: Bindings): Evaluation;
}

/** Returns the expression, or what is wrong with it. */
export function compileExpression(
  source: string,
  variables: Variables,
  named?: NamedConditions,
): Expression | string[] {
  if (source.length > MAX_EXPRESSION_LENGTH)
    return [`An expression may have ${MAX_EXPRESSION_LENGTH} characters.`];
  let expr: Expr;
  try {
    expr = parse(source).expr;
  } catch (error) {
    return [`Not a CEL expression: ${shorten(errorMessage(error).replace("<input>:", "at "), 160)}`];
  }
  try {
    if (named) expandConditions(expr, named);
  } catch (error) {
    return [shorten(errorMessage(error), 200)];
  }
  const { reads, problems, unknownZones } = inspect(expr, variables);
  for (const [variable, name] of reads) {
    if ((variable === "facts" || variable === "memory") && (name ?? ANY_KEY) === ANY_KEY)
      problems.push(`Name what is read of ${variable}, as in ${variable}.name.`);
  }
  if (problems.length > 0) return problems;
  harden(expr);
  const program = plan(environment, expr);

  const evaluate = (bindings: Bindings): Evaluation => {
    meter.steps = 0;
    if (meter.missingKeys.size > 0) meter.missingKeys.clear();
    const value = program(bindings);
    meter.total += meter.steps;
    if (meter.growing.size > 0) meter.growing.clear();
    if (meter.steps > MAX_RULE_STEPS)
      return { error: `it takes more than ${MAX_RULE_STEPS} steps`, missingKey: false };
    if (!isCelError(value)) return { value };
    return { error: visible(shorten(value.message, 200)), missingKey: meter.missingKeys.has(value.message) };
  };
  return { source, reads, unknownZones, evaluate };
}

/** The names below a variable that some expressions read, such as those of facts. */
export function namesRead(variable: string, expressions: (Expression | undefined)[]): string[] {
  const reads = expressions.flatMap((expression) => expression?.reads ?? []);
  return [...new Set(reads.flatMap(([root, name = ANY_KEY]) => (root === variable ? name : [])))];
}
