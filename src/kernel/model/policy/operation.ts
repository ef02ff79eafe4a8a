import { REQUEST_VARIABLES, SUMMARY_VARIABLES } from "./cel/bindings.ts";
import { compileExpression, type Expression } from "./cel/expression.ts";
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
  summary: Expression | undefined;
}

export function compileAt(
  source: string | undefined,
  variables: Variables,
  location: Location,
  report: Report,
): Expression | undefined {
  if (source === undefined) return undefined;
  const compiled = compileExpression(source, variables);
  if (!Array.isArray(compiled)) return compiled;
  for (const problem of compiled) report(location, problem);
  return undefined;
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
  const compile = (key: "target" | "amount" | "summary", variables: Variables): Expression | undefined =>
    compileAt(document[key], { ...variables, path: pathNames }, [key], report);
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
    summary: compile("summary", SUMMARY_VARIABLES),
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
    name,
    known: true,
    type,
    sensitivity,
    target: undefined,
    amount: undefined,
    summary: undefined,
  };
}
