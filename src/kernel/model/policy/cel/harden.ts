import { CHARACTERS_PER_STEP } from "./functions.ts";
import { childrenOf, type Expr } from "./syntax.ts";

function call(like: Expr, name: string, args: Expr[]): Expr["exprKind"] {
  return {
    case: "callExpr",
    value: {
      $typeName: "cel.expr.Expr.Call",
      function: name,
      args: args.map((arg) => ({ ...arg, id: like.id })),
    },
  };
}

function constant(
  like: Expr,
  constantKind:
    | { case: "stringValue"; value: string }
    | { case: "doubleValue"; value: number }
    | { case: "boolValue"; value: boolean },
): Expr {
  return {
    ...like,
    exprKind: { case: "constExpr", value: { $typeName: "cel.expr.Constant", constantKind } },
  };
}

const SEARCHES = /^(contains|_[<>]=?_|_\+_)$/;
/** Their cost does not grow with their arguments, or they count it themselves. */
const UNWEIGHED = /^(@.*|_(&&|\|\||\?_:|==|!=|[-*/%])_|[!-]_|_\[_\]|type|dyn|sum)$/;

/** Has each argument of a function counted by its length before the function runs. */
function weighArguments(
  called: Extract<Expr["exprKind"], { case: "callExpr" }>["value"],
  inLoop: boolean,
): void {
  const name = called.function;
  const weighed = (arg: Expr): Expr => {
    if (arg.exprKind.case === "constExpr") return arg;
    const where = constant(arg, { case: "boolValue", value: inLoop });
    const perStep = constant(arg, {
      case: "doubleValue",
      value: CHARACTERS_PER_STEP[SEARCHES.test(name) ? "search" : "other"],
    });
    return {
      ...arg,
      exprKind:
        name === "size" ? call(arg, "@measure", [arg, where]) : call(arg, "@weigh", [arg, perStep, where]),
    };
  };
  called.args = called.args.map(weighed);
  // These two look no further than their argument is long.
  if (called.target && !/^(starts|ends)With$/.test(name)) called.target = weighed(called.target);
}

/** The item that a step of `map` or `filter` adds to its result. */
function appendedItem({ exprKind: kind }: Expr): Expr | undefined {
  const [result, list] = kind.case === "callExpr" && kind.value.function === "_+_" ? kind.value.args : [];
  const isResult =
    result?.exprKind.case === "identExpr" && /^(@result|__result__)$/.test(result.exprKind.value.name);
  return isResult && list?.exprKind.case === "listExpr" ? list.exprKind.value.elements[0] : undefined;
}

/** Rewrites look-ups, functions and loops, in place, to call the strict and metered functions. */
export function harden(expr: Expr, inLoop = false): void {
  const kind = expr.exprKind;
  const range = kind.case === "comprehensionExpr" ? kind.value.iterRange : undefined;
  for (const child of childrenOf(expr)) harden(child, inLoop || (range !== undefined && child !== range));
  const item = appendedItem(expr);
  if (item && kind.case === "callExpr") {
    expr.exprKind = call(expr, "@append", [...kind.value.args.slice(0, 1), item]);
  } else if (kind.case === "callExpr" && !UNWEIGHED.test(kind.value.function)) {
    weighArguments(kind.value, inLoop);
  } else if (kind.case === "selectExpr" && kind.value.operand) {
    const key = constant(expr, { case: "stringValue", value: kind.value.field });
    expr.exprKind = call(expr, kind.value.testOnly ? "@has" : "@member", [kind.value.operand, key]);
  } else if (kind.case === "callExpr" && kind.value.function === "_[_]") {
    kind.value.function = "@member";
  } else if (kind.case === "callExpr" && kind.value.function === "@in") {
    kind.value.function = "@contains";
  } else if (kind.case === "comprehensionExpr" && kind.value.loopCondition) {
    kind.value.loopCondition = { ...expr, exprKind: call(expr, "@step", [kind.value.loopCondition]) };
  }
}
