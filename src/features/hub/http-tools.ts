import type { CallerContext } from "../../kernel/context.ts";
import { agentOf } from "../../kernel/decide.ts";
import { getMember, isJsonObject, type JsonObject, setMember } from "../../kernel/model/json/value.ts";
import { isWrite } from "../../kernel/model/kill.ts";
import { ANY_KEY } from "../../kernel/model/policy/cel/syntax.ts";
import { couldUse } from "../../kernel/model/policy/foresee.ts";
import type { Operation } from "../../kernel/model/policy/operation.ts";
import { parseRoute, type Route } from "../../kernel/model/policy/routes.ts";
import type { FieldType } from "../../kernel/model/policy/schema/operation.ts";
import type { HttpOperationDocument } from "../../kernel/model/policy/schema/upstream.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import type { Tool } from "../../kernel/protocols/mcp/tools.ts";
import { operationsByHubName } from "./names.ts";
import { presetTool } from "./preset-tools.ts";

/** An HTTP operation that is marked `tool`. */
export interface HttpTool {
  name: string;
  operation: Operation;
  document: HttpOperationDocument;
  route: Route<unknown>;
  pathNames: string[];
  described: Exclude<HttpOperationDocument["tool"], boolean>;
  fromPreset: ReturnType<typeof presetTool>;
}

function toolKeys(upstream: Upstream): Map<string, string> {
  const declared = upstream.settings.protocol === "http" ? Object.entries(upstream.settings.operations) : [];
  return operationsByHubName(
    upstream,
    declared.flatMap(([key, { tool }]) => (tool ? [key] : [])),
  );
}

function toolAt({ operations, settings }: Upstream, name: string, key: string): HttpTool | undefined {
  if (settings.protocol !== "http") return undefined;
  const [operation, document] = [operations.get(key), settings.operations[key]];
  const route = document && parseRoute(document.match, null);
  if (!operation || !document || !route || typeof route === "string") return undefined;
  const described =
    typeof document.tool === "object" ? document.tool : { query: [], body: [], arguments: {} };
  return {
    name,
    operation,
    document,
    route,
    described,
    fromPreset: presetTool(settings.preset, key, document),
    pathNames: route.segments.flatMap(({ names }) => names),
  };
}

export function findHttpTool(upstream: Upstream, name: string): HttpTool | undefined {
  const key = toolKeys(upstream).get(name);
  return key === undefined ? undefined : toolAt(upstream, name, key);
}

function schemaOfType(type: FieldType): JsonObject {
  // Some model APIs reject an array that has no `items`.
  return type === "list" ? { type: "array", items: {} } : { type };
}

/** The schema of the member at these keys. It is added if it is new, with the objects that lead to it. */
function memberSchema(root: JsonObject, keys: string[], isRequired = false): JsonObject {
  return keys.reduce((parent, key) => {
    const properties = isJsonObject(parent.properties) ? parent.properties : {};
    const required = Array.isArray(parent.required) ? parent.required : [];
    const known = getMember(properties, key);
    const member = isJsonObject(known) ? known : {};
    setMember(properties, key, member);
    Object.assign(
      parent,
      { type: "object", properties },
      isRequired && { required: [...new Set([...required, key])] },
    );
    return member;
  }, root);
}

function inputSchemaOf({ operation, pathNames, described, fromPreset }: HttpTool): JsonObject {
  const root: JsonObject = { type: "object", properties: {} };
  for (const name of pathNames) memberSchema(root, [name], true).type = "string";
  for (const { name, schema, isRequired } of fromPreset.arguments) {
    const isOwn = Object.hasOwn(described.arguments, name) || Object.hasOwn(operation.fields, name);
    Object.assign(memberSchema(root, [name], isRequired), !isOwn && structuredClone(schema));
  }
  for (const [name, schema] of Object.entries(described.arguments))
    Object.assign(memberSchema(root, [name]), structuredClone(schema));
  for (const [name, type] of Object.entries(operation.fields)) {
    const member = memberSchema(root, name.split("."));
    if (member.type === undefined) Object.assign(member, schemaOfType(type));
  }
  for (const name of operation.required) memberSchema(root, name.split("."), true);
  // An amount and a target are arguments that the model must know of, declared or not.
  for (const expression of [operation.amount, operation.target]) {
    for (const [variable, key] of expression?.reads ?? []) {
      const isGiven = (variable === "body" || variable === "query") && key && key !== ANY_KEY;
      if (isGiven) memberSchema(root, [key]);
    }
  }
  return root;
}

function definitionOfHttp(tool: HttpTool): Tool {
  const { type, description } = tool.operation;
  const { document, fromPreset } = tool;
  return {
    name: tool.name,
    description: description ?? [fromPreset.title, document.match].filter(Boolean).join(": "),
    inputSchema: inputSchemaOf(tool),
    annotations: { readOnlyHint: !isWrite(type) },
  };
}

/** Those of an upstream's tools that the agent's rules could let through. */
export function httpTools({ snapshot, caller }: CallerContext, upstream: Upstream): Tool[] {
  return [...toolKeys(upstream)]
    .flatMap(([name, key]) => toolAt(upstream, name, key) ?? [])
    .filter(
      ({ operation }) =>
        upstream.settings.mode === "observe" || couldUse(snapshot.policy, operation, agentOf(caller)),
    )
    .map(definitionOfHttp);
}
