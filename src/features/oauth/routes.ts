import * as z from "zod";
import { changeReply, type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { pageSchema } from "../../app/api/schemas.ts";
import { askChange } from "../../app/changes.ts";
import { findPrincipal } from "../../kernel/control/principals.ts";
import { describeAccess, hasAccess, OVERSEERS, PEOPLE } from "../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../kernel/model/refusal.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";

const text = z.string();

const list = endpoint(
  {
    method: "get",
    path: "/connections",
    name: "connection.list",
    summary: "List the MCP hosts that a person has connected",
    access: PEOPLE,
    query: z.strictObject({ person: text.optional().describe("The caller, unless given.") }),
    reply: pageSchema(
      z.object({
        id: text,
        agent: text,
        host: text.describe("The name that the host gave itself."),
        resource: text,
        connected_at: text,
        refreshed_at: text,
        expires_at: text,
      }),
    ),
  },
  async ({ context: { caller, snapshot, stubs }, query: { person = caller.id } }) => {
    if (person !== caller.id && !hasAccess(caller, OVERSEERS))
      return refuse("forbidden", `Someone else's connections are for ${describeAccess(OVERSEERS)}.`);
    const found = findPrincipal(snapshot, person);
    return isRefusal(found)
      ? found
      : { items: await askControl(stubs, "listConnections", { person }), next: null };
  },
);

const end = endpoint(
  {
    method: "delete",
    path: "/connections/{id}",
    name: "connection.end",
    summary: "End a connection at once. Only admin and security may end someone else's",
    access: PEOPLE,
    reply: z.object({ id: text, ended: z.boolean() }),
  },
  async ({ context, param }) => {
    const id = param("id");
    return changeReply(await askChange(context, "endConnection", { id }), () => ({ id, ended: true }));
  },
);

export const connectionEndpoints: Endpoint[] = [list, end];
