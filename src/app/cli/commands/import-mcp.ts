import type { Command } from "commander";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import type { Transport } from "../../../kernel/protocols/mcp/client.ts";
import type { Tool } from "../../../kernel/protocols/mcp/tools.ts";
import { Failure, wrongUse } from "../failure.ts";
import type { McpDraftOptions } from "../mcp-draft.ts";
import { plain, show } from "../output.ts";

const ANSWER_WITHIN = 30 * SECOND;

function credentialHeaders({ secret, header }: McpDraftOptions): Record<string, string> {
  if (!secret) return {};
  const value = process.env[secret]?.trim();
  if (!value) throw wrongUse(`Set the environment variable ${secret} to the server's credential.`);
  if (!/^[ -~]+$/.test(value)) throw wrongUse(`${secret} has characters that a header cannot hold.`);
  return header ? { [header]: value } : { authorization: `Bearer ${value}` };
}

function transportTo(url: string, credential: Record<string, string>): Transport {
  return async ({ method, headers, body }) => {
    const reply = await fetch(url, {
      method,
      headers: { ...headers, ...credential },
      body: body || null,
      redirect: "manual",
      signal: AbortSignal.timeout(ANSWER_WITHIN),
    }).catch((error) => {
      throw new Failure(`Cannot reach ${url}: ${errorMessage(error.cause ?? error)}`);
    });
    const location = reply.headers.get("location");
    if (reply.status === 401)
      throw new Failure(
        `${url} answered 401. Put its credential in an UPSTREAM_* variable, and name that with --secret.`,
      );
    if (location)
      throw new Failure(
        `${url} redirects to ${location}. The gateway follows no redirect, so import that address.`,
      );
    return reply;
  };
}

async function toolsAt(url: string, options: McpDraftOptions): Promise<Tool[]> {
  const { connectMcp, disconnectMcp, fetchTools } = await import("../../../kernel/protocols/mcp/client.ts");
  const transport = transportTo(url, credentialHeaders(options));
  const connection = await connectMcp(transport);
  if (isRefusal(connection)) throw new Failure(connection.detail);
  const tools = await fetchTools(transport, connection);
  await disconnectMcp(transport, connection);
  if (isRefusal(tools)) throw new Failure(tools.detail);
  return tools;
}

export function addImportMcp(importCommand: Command): void {
  importCommand
    .command("mcp <url>")
    .description("draft a policy with pins and cautious rules from an MCP server's tools")
    .option("--name <name>", "the upstream's name", "tools")
    .option("--gateway <name>", "the gateway's name in the draft", "countersign")
    .option("--secret <name>", "the UPSTREAM_* environment variable that holds the server's credential")
    .option("--header <name>", "send the credential in this header, and not as a bearer token")
    .option("--trust-hints", "allow the tools that the server marks as read-only without approval")
    .action(async (url: string, options: McpDraftOptions) => {
      const { checkOptions, draftFromMcp } = await import("../mcp-draft.ts");
      checkOptions(url, options);
      const draft = draftFromMcp(url, await toolsAt(url, options), options);
      for (const { name, reason } of draft.skipped) console.error(plain(`Left out ${name}: ${reason}.`));
      show(draft, () => draft.policy.trimEnd());
    });
}
