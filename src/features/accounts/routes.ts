import { Hono } from "hono";
import * as z from "zod";
import type { App } from "../../app/api/app.ts";
import { changeReply, type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { pageSchema, principalId } from "../../app/api/schemas.ts";
import { askChange } from "../../app/changes.ts";
import { describeAccess, hasAccess, OVERSEERS, PEOPLE } from "../../kernel/model/principal.ts";
import { refuse } from "../../kernel/model/refusal.ts";
import { allAccounts } from "./account.ts";
import { CLIENT_DOCUMENTS, clientDocumentUrl } from "./links.ts";
import { gatewayClientMetadata } from "./oauth/client.ts";

const text = z.string();

const accountSchema = z.object({
  id: text,
  person: text,
  upstream: text,
  name: text.nullable().describe("What the upstream calls the account, where it says."),
  scope: text,
  status: z.enum(["connected", "lapsed"]),
  agents: z.array(text).describe("Those that may use it."),
  connected_at: text,
});

export type AccountRecord = z.infer<typeof accountSchema>;

const list = endpoint(
  {
    method: "get",
    path: "/accounts",
    name: "accounts.list",
    summary: "List your accounts at upstreams. Admins, security and auditors get everyone's",
    access: PEOPLE,
    query: z.strictObject({ person: principalId.optional() }),
    reply: pageSchema(accountSchema),
  },
  async ({ context: { caller, snapshot }, query }) => {
    const isOverseer = hasAccess(caller, OVERSEERS);
    const wanted = query.person ?? (isOverseer ? null : caller.id);
    if (!isOverseer && wanted !== caller.id)
      return refuse("forbidden", `Other people's accounts are for ${describeAccess(OVERSEERS)}.`);
    const items = allAccounts(snapshot)
      .filter(({ person }) => wanted === null || person === wanted)
      .map(
        ({ person, account: { id, upstream, name, scope, agents, grant, connectedAt } }): AccountRecord => {
          const status = grant ? "connected" : "lapsed";
          return { id, person, upstream, name, scope, status, agents, connected_at: connectedAt };
        },
      );
    return { items, next: null };
  },
);

const end = endpoint(
  {
    method: "delete",
    path: "/accounts/{id}",
    name: "account.end",
    summary: "Disconnect an account and delete its tokens: your own, or as an admin or security, anyone's",
    access: PEOPLE,
    query: z.strictObject({ agent: principalId.optional().describe("Ends only this agent's use of it.") }),
    reply: z.object({ id: text, agent: text.nullable() }),
  },
  async ({ context, param, query: { agent } }) => {
    const id = param("id");
    return changeReply(await askChange(context, "endAccount", { id, agent }), () => ({
      id,
      agent: agent ?? null,
    }));
  },
);

export const accountEndpoints: Endpoint[] = [list, end];

/** The gateway's client ID metadata documents. They read no state, so they do not tell which upstreams there are. */
export function clientDocumentRoutes(): App {
  const app: App = new Hono();
  return app.get(`${CLIENT_DOCUMENTS}/:upstream`, ({ req, env: { origin }, notFound }) => {
    const upstream = req.param("upstream");
    const client_id = clientDocumentUrl(origin, upstream);
    return client_id ? Response.json({ client_id, ...gatewayClientMetadata(origin, upstream) }) : notFound();
  });
}
