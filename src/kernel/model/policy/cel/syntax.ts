import { isCelError, type parse, run } from "@bufbuild/cel";
import { suggestName } from "../nearest.ts";
import { environment } from "./functions.ts";

export type Expr = ReturnType<typeof parse>["expr"];

/** A variable and the keys below it, such as `["body", "metadata", "order"]`. */
export type Read = string[];
export const ANY_KEY = "*";

/** The variables that an expression may use, each with its members where those are fixed. A dotted name fixes a member's own. */
export type Variables = Record<string, readonly string[] | null>;

export interface Inspection {
  reads: Read[];
  problems: string[];
  unknownZones: string[];
}

type Locals = ReadonlyMap<string, Read | null>;

const TYPE_NAMES = new Set([
  "bool",
  "bytes",
  "double",
  "int",
  "list",
  "map",
  "null_type",
  "string",
  "type",
  "uint",
]);
const BUILT_IN = new Set(["_&&_", "_||_", "_?_:_", "_[_]", "@not_strictly_false"]);

function stringConstant({ exprKind }: Expr): string | null {
  const constant = exprKind.case === "constExpr" ? exprKind.value.constantKind : null;
  return constant?.case === "stringValue" ? constant.value : null;
}

export function childrenOf({ exprKind: kind }: Expr): Expr[] {
  switch (kind.case) {
    case "selectExpr":
      return [kind.value.operand].filter((child) => child !== undefined);
    case "callExpr":
      return [kind.value.target, ...kind.value.args].filter((child) => child !== undefined);
    case "listExpr":
      return kind.value.elements;
    case "structExpr":
      return kind.value.entries
        .flatMap(({ keyKind, value }) => [keyKind.case === "mapKey" ? keyKind.value : undefined, value])
        .filter((child) => child !== undefined);
    case "comprehensionExpr": {
      const { iterRange, accuInit, loopCondition, loopStep, result } = kind.value;
      return [iterRange, accuInit, loopCondition, loopStep, result].filter((child) => child !== undefined);
    }
    default:
      return [];
  }
}

/** Finds what an expression reads, and the mistakes that the library would only report at run time. */
export function inspect(root: Expr, variables: Variables): Inspection {
  const findings: Inspection = { reads: [], problems: [], unknownZones: [] };

  const descend = (parent: Read | null, key: string): Read | null => {
    const name = parent?.join(".") ?? "";
    const members = variables[name];
    if (members && key !== ANY_KEY && !members.includes(key)) {
      findings.problems.push(`${name} has no "${key}".${suggestName(key, members)}`);
    }
    return parent && [...parent, key];
  };

  const note = (expr: Expr, locals: Locals): Read | null => {
    const read = visit(expr, locals);
    if (read) findings.reads.push(read);
    return read;
  };

  const visitCall = (name: string, children: Expr[], locals: Locals): Read | null => {
    const [first, second] = children;
    if (first && second && (name === "_[_]" || name === "@in")) {
      const [container, key] = name === "@in" ? [second, first] : [first, second];
      note(key, locals);
      const read = descend(visit(container, locals), stringConstant(key) ?? ANY_KEY);
      if (name === "_[_]") return read;
      if (read) findings.reads.push(read);
      return null;
    }
    if (!BUILT_IN.has(name) && !environment.funcs.find(name))
      findings.problems.push(`Unknown function "${name}".`);
    const zone = /^get[A-Z]/.test(name) && second ? stringConstant(second) : null;
    if (zone !== null && isCelError(run("timestamp(0).getHours(zone)", { zone })))
      findings.unknownZones.push(zone);
    const pattern = name === "matches" && second ? stringConstant(second) : null;
    if (pattern !== null && isCelError(run('"".matches(pattern)', { pattern }))) {
      findings.problems.push(`"${pattern}" is not an RE2 pattern.`);
    }
    for (const child of children) note(child, locals);
    return null;
  };

  const visit = (expr: Expr, locals: Locals): Read | null => {
    const kind = expr.exprKind;
    const [first, ...others] = childrenOf(expr);
    if (kind.case === "identExpr") {
      const { name } = kind.value;
      if (locals.has(name)) return locals.get(name) ?? null;
      if (Object.hasOwn(variables, name)) return [name];
      if (!TYPE_NAMES.has(name))
        findings.problems.push(`Unknown name "${name}".${suggestName(name, Object.keys(variables))}`);
      return null;
    }
    if (!first) return kind.case === "callExpr" ? visitCall(kind.value.function, [], locals) : null;
    if (kind.case === "selectExpr") return descend(visit(first, locals), kind.value.field);
    if (kind.case === "callExpr") return visitCall(kind.value.function, [first, ...others], locals);
    const range = note(first, locals);
    const inner =
      kind.case === "comprehensionExpr"
        ? new Map([...locals, [kind.value.iterVar, range && [...range, ANY_KEY]], [kind.value.accuVar, null]])
        : locals;
    for (const child of others) note(child, inner);
    return null;
  };

  note(root, new Map());
  return findings;
}
