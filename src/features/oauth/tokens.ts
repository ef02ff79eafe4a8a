import type { RequestContext } from "../../kernel/context.ts";
import { API_KEY_PREFIX } from "../../kernel/model/token/api-key.ts";
import { openTicket, sealTicket, type Ticket } from "../../kernel/model/token/ticket.ts";

/** An MCP host, as a person is shown it. */
export interface McpHost {
  /** The same for every client id of one host, so that reconnecting resumes its agent. */
  id: string;
  name: string;
}

/** A connection is a key record of its agent, so ending one is a key's revocation. */
export interface ConnectionRef {
  agent: string;
  keyId: string;
  /** The hash of the client id that it was issued to. */
  client: string;
  resource: string;
}

declare module "../../kernel/model/token/ticket.ts" {
  interface Tickets {
    client: { name: string; redirects: string[] };
    code: {
      id: string;
      person: string;
      /** Null when the CLI signs in as the person. */
      host: McpHost | null;
      /** Hashes of the client id and the redirect URI. */
      client: string;
      redirect: string;
      challenge: string;
      resource: string;
    };
    access: ConnectionRef & { epoch: number };
    refresh: ConnectionRef & { generation: number };
  }
}

/** The secret ones start as keys do, so that whatever looks for leaked keys finds them too. */
export const TOKEN_PREFIXES = {
  client: "client_",
  code: `${API_KEY_PREFIX}code_`,
  access: `${API_KEY_PREFIX}at_`,
  refresh: `${API_KEY_PREFIX}rt_`,
};

type Kind = keyof typeof TOKEN_PREFIXES;

/** Each is a ticket: nothing is stored for it, and a made-up one ends in the Worker. */
export function sealOAuth<Purpose extends Kind>(
  { keyring }: RequestContext,
  purpose: Purpose,
  ticket: Ticket<Purpose>,
): string {
  return TOKEN_PREFIXES[purpose] + sealTicket(keyring().macKey, purpose, ticket);
}

export function openOAuth<Purpose extends Kind>(
  { keyring, clock }: RequestContext,
  purpose: Purpose,
  text: string,
): Ticket<Purpose> | null {
  const prefix = TOKEN_PREFIXES[purpose];
  return text.startsWith(prefix)
    ? openTicket(keyring().macKeys, purpose, text.slice(prefix.length), clock.now())
    : null;
}
