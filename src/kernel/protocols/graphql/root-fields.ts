import {
  type DocumentNode,
  type FieldNode,
  type FragmentDefinitionNode,
  GraphQLError,
  Kind,
  type NameNode,
  type OperationDefinitionNode,
  parse,
  type SelectionSetNode,
  type ValueNode,
} from "graphql";
import { exactNumber } from "../../model/json/number.ts";
import { MAX_JSON_DEPTH } from "../../model/json/parse.ts";
import { getMember, isJsonObject, type Json, type JsonObject, setMember } from "../../model/json/value.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { quoted, shorten, visible } from "../../model/text.ts";

const MAX_TOKENS = 20_000;
const MAX_ROOT_FIELDS = 100;
const MAX_NAME_LENGTH = 100;
/** A variable can be used many times, so a small request could otherwise unfold into a huge one. */
const MAX_ARGUMENT_VALUES = 100_000;

export interface GraphqlRequest {
  query: string;
  operationName: string | null;
  variables: JsonObject;
}

export interface RootField {
  /** Such as `mutation.deleteIssue`. An alias plays no part. */
  key: string;
  parameters: JsonObject;
}

function fail(message: string): never {
  throw new GraphQLError(message);
}

/** Servers that skip validation disagree on which of two equal names counts. */
function byName<Node>(
  nodes: readonly Node[],
  nameOf: (node: Node) => NameNode | undefined,
): Map<string, Node> {
  const named = new Map<string, Node>();
  for (const node of nodes) {
    const name = nameOf(node)?.value ?? "";
    if (named.has(name)) fail(`The name ${quoted(name)} is defined twice.`);
    named.set(name, node);
  }
  return named;
}

function selectOperation({ definitions }: DocumentNode, name: string | null): OperationDefinitionNode {
  const all = definitions.filter((node) => node.kind === Kind.OPERATION_DEFINITION);
  const operations = byName(all, (node) => node.name);
  if (all.length > 1 && (name === null || operations.has("")))
    fail('It has several operations: name each, and choose one with "operationName".');
  const operation = name === null ? all[0] : operations.get(name);
  if (!operation) fail(name === null ? "It has no operation." : `It has no operation named ${quoted(name)}.`);
  if (operation.operation === "subscription") fail("Subscriptions are not forwarded.");
  return operation;
}

/** `@skip`, `@include` and type conditions are not evaluated: a field that could run is judged. */
function collectFields(root: SelectionSetNode, fragments: Map<string, FragmentDefinitionNode>): FieldNode[] {
  const fields: FieldNode[] = [];
  // A set visits what is added while it is walked, and each fragment only once.
  const sets = new Set([root]);
  for (const { selections } of sets) {
    for (const selection of selections) {
      if (selection.kind === Kind.FIELD) fields.push(selection);
      else if (selection.kind === Kind.INLINE_FRAGMENT) sets.add(selection.selectionSet);
      else {
        const { value: name } = selection.name;
        sets.add((fragments.get(name) ?? fail(`It has no fragment named ${quoted(name)}.`)).selectionSet);
      }
    }
  }
  return fields.length > MAX_ROOT_FIELDS ? fail(`It has more than ${MAX_ROOT_FIELDS} root fields.`) : fields;
}

type Member = { name: NameNode; value: ValueNode };

/** Gives the function that turns arguments into JSON. Every call's result is a copy of its own. */
function argumentReader(
  operation: OperationDefinitionNode,
  variables: JsonObject,
): (members: readonly Member[]) => JsonObject {
  const defined = byName(operation.variableDefinitions ?? [], (node) => node.variable.name);
  let values = 0;
  const count = (depth: number): void => {
    if (++values > MAX_ARGUMENT_VALUES) fail(`Its arguments hold more than ${MAX_ARGUMENT_VALUES} values.`);
    if (depth > MAX_JSON_DEPTH / 2)
      fail(`An argument is nested more than ${MAX_JSON_DEPTH / 2} levels deep.`);
  };
  const copy = (value: Json, depth: number): Json => {
    count(depth);
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, copy(member, depth + 1)]));
  };
  const variable = (name: string, depth: number): Json | undefined => {
    const { defaultValue } = defined.get(name) ?? fail(`The variable ${quoted(name)} is not defined.`);
    const given = getMember(variables, name);
    return given === undefined ? defaultValue && literal(defaultValue, depth) : copy(given, depth);
  };
  const literal = (node: ValueNode, depth: number): Json | undefined => {
    count(depth);
    if (node.kind === Kind.VARIABLE) return variable(node.name.value, depth);
    if (node.kind === Kind.INT || node.kind === Kind.FLOAT) return exactNumber(node.value);
    if (node.kind === Kind.LIST) return node.values.map((item) => literal(item, depth + 1) ?? null);
    if (node.kind === Kind.OBJECT) return object(node.fields, depth + 1);
    return node.kind === Kind.NULL ? null : node.value;
  };
  const object = (members: readonly Member[], depth = 0): JsonObject => {
    const result: JsonObject = {};
    for (const [name, member] of byName(members, (node) => node.name)) {
      const value = literal(member.value, depth);
      if (value !== undefined) setMember(result, name, value);
    }
    return result;
  };
  return object;
}

/** The root fields of the operation that the server will run, with fragments and variables resolved. */
export function rootFields({ query, operationName, variables }: GraphqlRequest): RootField[] | Refusal {
  try {
    const document = parse(query, { noLocation: true, maxTokens: MAX_TOKENS });
    const operation = selectOperation(document, operationName);
    const fragments = document.definitions.filter((node) => node.kind === Kind.FRAGMENT_DEFINITION);
    const readArguments = argumentReader(operation, variables);
    const fields = collectFields(
      operation.selectionSet,
      byName(fragments, (node) => node.name),
    );
    return fields.map(({ name: { value: name }, arguments: members = [] }) => {
      if (name.length > MAX_NAME_LENGTH) fail(`A field's name is longer than ${MAX_NAME_LENGTH} characters.`);
      return { key: `${operation.operation}.${name}`, parameters: readArguments(members) };
    });
  } catch (error) {
    if (error instanceof RangeError)
      return refuse("bad_request", "The GraphQL document is nested too deeply.");
    if (!(error instanceof GraphQLError)) throw error;
    return refuse(
      "bad_request",
      `The GraphQL document was not accepted. ${visible(shorten(error.message, 200))}`,
    );
  }
}
