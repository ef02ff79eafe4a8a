import type { Subject } from "../action/action.ts";
import { keysOf } from "../json/paths.ts";
import { REQUEST_VARIABLES, SUMMARY_VARIABLES } from "./cel/bindings.ts";
import { compileExpression, type Expression } from "./cel/expression.ts";
import type { NamedConditions } from "./cel/named.ts";
import type { Variables } from "./cel/syntax.ts";
import { type OperationDocument, operationSchema } from "./schema/operation.ts";
import type { Location, Report } from "./yaml-file.ts";

export interface Operation
  extends Pick<
    OperationDocument,
    "type" | "fields" | "required" | "description" | "target_ignores_case" | "idempotent"
  > {
  /** With its upstream, as in `pay.refund`. */
  name: string;
  /** False for the stand-in that describes a request which matches nothing. */
  known: boolean;
  sensitivity: number;
  target: Expression | undefined;
  amount: Expression | undefined;
  currency: Expression | undefined;
  summary: Expression | undefined;
  formerly?: Subject["formerly"];
  only?: Expression;
  /** The `only` of every operation on its route, all of which choose it. */
  selectors?: (Expression | undefined)[];
  lookUps: Map<string, LookUp>;
  remember: Map<string, Expression | undefined>;
  /** The keys of each member that is hidden in its replies. */
  hide: string[][];
}

const LOOK_UP_PARTS = ["path", "query", "body", "arguments"] as const;

/** How a fact is read. */
export interface LookUp {
  /** An operation's full name, or its name within the same upstream. */
  call: string;
  values: { part: (typeof LOOK_UP_PARTS)[number]; name: string; expression: Expression }[];
}

export function lookUpExpressions({ values }: LookUp): Expression[] {
  return values.map(({ expression }) => expression);
}

/** Those that describe a call. */
function describingExpressions({ target, amount, currency, summary }: Operation): (Expression | undefined)[] {
  return [target, amount, currency, summary];
}

export function allExpressions(operation: Operation): (Expression | undefined)[] {
  return [
    ...(operation.selectors ?? []),
    ...describingExpressions(operation),
    ...operation.remember.values(),
    ...[...operation.lookUps.values()].flatMap(lookUpExpressions),
  ];
}

export const NOT_A_ZONE = 'is not a time zone, such as "Europe/Paris", "UTC" or "+02:00".';

export function compileAt(
  source: string | undefined,
  variables: Variables,
  location: Location,
  report: Report,
  named?: NamedConditions,
): Expression | undefined {
  if (source === undefined) return undefined;
  const compiled = compileExpression(source, variables, named);
  if (Array.isArray(compiled)) {
    for (const problem of compiled) report(location, problem);
    return undefined;
  }
  for (const zone of compiled.unknownZones) report(location, `"${zone}" ${NOT_A_ZONE}`);
  return compiled;
}

export interface OperationSource {
  name: string;
  document: OperationDocument;
  upstreamSensitivity: number;
  /** The names that `path` has; null where the protocol fixes none. */
  pathNames: string[] | null;
}

/** `report` takes locations within the operation. */
export function compileOperation(
  { name, document, upstreamSensitivity, pathNames }: OperationSource,
  report: Report,
): Operation {
  const own = { path: pathNames, facts: Object.keys(document.facts) };
  const compile = (
    key: "target" | "amount" | "currency" | "summary",
    variables: Variables,
  ): Expression | undefined => compileAt(document[key], { ...variables, ...own }, [key], report);
  const lookUps = Object.entries(document.facts).map(([fact, { call, ...parts }]): [string, LookUp] => {
    const values = LOOK_UP_PARTS.flatMap((part) =>
      Object.entries(parts[part]).flatMap(([name, source]) => {
        const expression = compileAt(
          source,
          { ...REQUEST_VARIABLES, ...own },
          ["facts", fact, part, name],
          report,
        );
        return expression ? [{ part, name, expression }] : [];
      }),
    );
    return [fact, { call, values }];
  });
  const remember = Object.entries(document.remember).map(
    ([list, source]) =>
      [
        list,
        compileAt(source, { ...SUMMARY_VARIABLES, ...own, reply: null }, ["remember", list], report),
      ] as const,
  );
  return {
    name,
    known: true,
    type: document.type,
    description: document.description,
    fields: document.fields,
    required: document.required,
    idempotent: document.idempotent,
    target_ignores_case: document.target_ignores_case,
    sensitivity: document.sensitivity ?? upstreamSensitivity,
    target: compile("target", REQUEST_VARIABLES),
    amount: compile("amount", REQUEST_VARIABLES),
    currency: compile("currency", REQUEST_VARIABLES),
    summary: compile("summary", SUMMARY_VARIABLES),
    ...(document.formerly && {
      formerly: {
        operation: document.formerly.name ? `${name.split(".")[0]}.${document.formerly.name}` : name,
        type: document.formerly.type ?? document.type,
      },
    }),
    lookUps: new Map(lookUps),
    remember: new Map(remember),
    hide: document.hide.map(keysOf),
  };
}

const NOTHING_DECLARED = operationSchema.parse({});

/** An operation that exists without being declared, such as an MCP tool that the policy does not list. */
export function undeclaredOperation(
  name: string,
  sensitivity: number,
  type = NOTHING_DECLARED.type,
): Operation {
  return {
    ...NOTHING_DECLARED,
    formerly: undefined,
    name,
    known: true,
    type,
    sensitivity,
    target: undefined,
    amount: undefined,
    currency: undefined,
    summary: undefined,
    lookUps: new Map(),
    remember: new Map(),
    hide: [],
  };
}
