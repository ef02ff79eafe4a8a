import { parse } from "@bufbuild/cel";
import { suggestName } from "../nearest.ts";
import { RULE_VARIABLES } from "./bindings.ts";
import { childrenOf, type Expr } from "./syntax.ts";

/** Conditions that use each other twice over would double at each level. */
const MAX_EXPANSIONS = 200;

/** A policy's `conditions`: CEL by name. */
export type NamedConditions = Record<string, string>;

/** Puts each `conditions.<name>` in its place, so that what it reads counts as read. Throws what is wrong. */
export function expandConditions(root: Expr, named: NamedConditions): void {
  let expansions = 0;
  const expand = (expr: Expr, within: string[], locals: string[]): void => {
    const kind = expr.exprKind;
    const operand = kind.case === "selectExpr" && kind.value.operand?.exprKind;
    if (
      kind.case === "selectExpr" &&
      operand &&
      operand.case === "identExpr" &&
      operand.value.name === "conditions"
    ) {
      const name = kind.value.field;
      if (!Object.hasOwn(named, name))
        throw new Error(`There is no condition "${name}".${suggestName(name, Object.keys(named))}`);
      if (within.includes(name))
        throw new Error(`The conditions form a cycle: ${[...within, name].join(", ")}.`);
      if (++expansions > MAX_EXPANSIONS)
        throw new Error(`It uses named conditions more than ${MAX_EXPANSIONS} times over.`);
      const captured = locals.find((local) => Object.hasOwn(RULE_VARIABLES, local));
      if (captured)
        throw new Error(
          `The loop's variable "${captured}" would change what conditions.${name} means. Give it another name.`,
        );
      expr.exprKind = parse(named[name] ?? "").expr.exprKind;
      expand(expr, [...within, name], []);
      return;
    }
    const inner = kind.case === "comprehensionExpr" ? [...locals, kind.value.iterVar] : locals;
    for (const child of childrenOf(expr)) expand(child, within, inner);
  };
  expand(root, [], []);
}
