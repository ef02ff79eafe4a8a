import { Document } from "yaml";
import { isJsonObject, type Json, type JsonObject } from "../../kernel/model/json/value.ts";
import { READ_METHODS } from "../../kernel/model/mcp.ts";
import { loadPolicy } from "../../kernel/model/policy/load.ts";
import { operationName } from "../../kernel/model/policy/schema/operation.ts";
import { quoted, shorten, visible } from "../../kernel/model/text.ts";
import { pinOf, type Tool } from "../../kernel/protocols/mcp/tools.ts";
import { wrongUse } from "./failure.ts";
import { policyKeys } from "./policy-file.ts";

export interface McpDraftOptions {
  name: string;
  gateway: string;
  secret?: string;
  header?: string;
  trustHints?: boolean;
}

export interface McpDraft {
  policy: string;
  skipped: { name: string; reason: string }[];
}

/** By a word in the tool's name, gravest first. */
const TYPE_WORDS: [string, RegExp][] = [
  ["change_permissions", /\b(grant|revoke|invite|permissions?|roles?)\b/],
  ["delete", /\b(delete|remove|drop|destroy|purge|erase)\b/],
  ["transfer_funds", /\b(pay|payout|refund|transfer|charge|credit)\b/],
  ["send_message", /\b(send|post|reply|notify|publish)\b/],
];

const AMOUNT_NAMES = ["amount", "amount_cents", "cents"];

const objectOf = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});

const claimsReadOnly = ({ annotations }: Tool): boolean => objectOf(annotations).readOnlyHint === true;

/** Reads pass a kill of writes, so the server's read-only hint counts only with --trust-hints. */
function typeOf(tool: Tool, { trustHints }: McpDraftOptions): string {
  if (claimsReadOnly(tool)) return trustHints ? "read" : "write";
  const words = tool.name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  return TYPE_WORDS.find(([, pattern]) => pattern.test(words))?.[0] ?? "write";
}

function operationOf(tool: Tool, options: McpDraftOptions): object {
  const type = typeOf(tool, options);
  const properties = objectOf(objectOf(tool.inputSchema).properties);
  const amount = AMOUNT_NAMES.find((name) =>
    /^(integer|number)$/.test(String(objectOf(properties[name]).type)),
  );
  const { description } = tool;
  return {
    type,
    description:
      typeof description === "string"
        ? shorten(visible(description.replace(/\s+/g, " ").trim()), 300)
        : undefined,
    amount: type === "transfer_funds" && amount ? `body.${amount}` : undefined,
    pin: pinOf(tool),
  };
}

function skipReason(tool: Tool, tools: Tool[]): string | null {
  if (
    !operationName.safeParse(tool.name).success ||
    READ_METHODS.includes(tool.name) ||
    tool.name === "__proto__"
  )
    return "a policy cannot declare this name";
  if (tools.some((other) => other !== tool && other.name === tool.name))
    return "the server lists it more than once";
  try {
    pinOf(tool);
    return null;
  } catch {
    return "its definition is not valid Unicode";
  }
}

function rulesFor(tools: Tool[], { name, trustHints }: McpDraftOptions): object[] {
  const rule = (id: string, chosen: Tool[], decision: string): object[] =>
    chosen.length === 0
      ? []
      : [
          {
            id: `${name.slice(0, 50)}-${id}`,
            operations: chosen.map((tool) => `${name}.${tool.name}`),
            decision,
          },
        ];
  const others = tools.filter((tool) => !claimsReadOnly(tool));
  return [
    ...rule("read-only", tools.filter(claimsReadOnly), trustHints ? "ALLOW" : "REQUIRE_APPROVAL"),
    ...rule("writes", others, "REQUIRE_APPROVAL"),
  ];
}

export function draftFromMcp(url: string, listed: Tool[], options: McpDraftOptions): McpDraft {
  const { name, gateway, secret, header } = options;
  const reasons = listed.map((tool) => skipReason(tool, listed));
  const tools = listed.filter((_, index) => reasons[index] === null);
  const credential =
    secret && (header ? { type: "header", name: header, secret } : { type: "bearer", secret });
  const operations = Object.fromEntries(tools.map((tool) => [tool.name, operationOf(tool, options)]));
  const document = new Document({
    gateway,
    upstreams: { [name]: { protocol: "mcp", url, credential, hold: "30s", operations } },
    rules: rulesFor(tools, options),
  });
  document.commentBefore = [
    " A draft: read it before you activate it. Types are guessed from the tools' names,",
    ' and "read-only" is the server\'s own word.',
    " What no rule names is blocked: resources, prompts, and tools that the server adds later.",
  ].join("\n");
  return {
    policy: document.toString({ lineWidth: 0 }),
    skipped: listed.flatMap((tool, index) =>
      reasons[index] ? [{ name: quoted(tool.name), reason: reasons[index] }] : [],
    ),
  };
}

/** Before any request, so that no credential goes to an address that a policy could not name. */
export function checkOptions(url: string, options: McpDraftOptions): void {
  if (options.header && !options.secret) throw wrongUse("--header needs --secret.");
  const problems = loadPolicy(draftFromMcp(url, [], options).policy, policyKeys);
  if (Array.isArray(problems)) throw wrongUse(problems.map(({ message }) => message).join("\n"));
}
