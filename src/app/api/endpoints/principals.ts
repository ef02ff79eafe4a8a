import * as z from "zod";
import { findPrincipal } from "../../../kernel/control/principals.ts";
import {
  ADMINS,
  DIMENSIONS,
  PEOPLE,
  PRINCIPAL_KINDS,
  type Principal,
} from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { publicJwkSchema } from "../../../kernel/model/token/signing.ts";
import { maySeeAgent } from "../../../kernel/visibility.ts";
import { askChange } from "../../changes.ts";
import { changeReply, type Endpoint, endpoint, Receipted } from "../endpoint.ts";
import { pageOf, pageSchema, paging, principalId, roleNames, time } from "../schemas.ts";

const text = z.string();
const dimension = z.union([text.max(500), z.array(text.max(500)).max(50)]);

const keyOptions = {
  upstream: text.optional().describe("Where paths outside /proxy go when this key is presented."),
  expires_at: time.optional(),
};

const email = z.email().toLowerCase().describe("A person's address at the company's identity provider.");

const onlyFor = {
  owner: "agent",
  upstream: "agent",
  email: "person",
  public_key: "verifier",
  dimensions: "verifier",
} as const;

const registrationSchema = z
  .strictObject({
    id: principalId,
    kind: z.enum(PRINCIPAL_KINDS),
    roles: roleNames.default([]),
    owner: principalId.optional().describe("The person who answers for an agent."),
    email: email.optional(),
    public_key: publicJwkSchema.optional().describe("A verifier's own signing key."),
    dimensions: z.partialRecord(z.enum(DIMENSIONS), dimension).optional(),
    ...keyOptions,
  })
  .superRefine((registration, context) => {
    for (const [member, kind] of Object.entries(onlyFor)) {
      if (member in registration && registration.kind !== kind)
        context.addIssue({
          code: "custom",
          path: [member],
          message: `is only for ${kind === "person" ? "people" : `${kind}s`}`,
        });
    }
  });

const issuedKeySchema = z.object({
  id: text,
  key: text.describe("Shown once. The gateway keeps only its hash."),
  key_id: text,
});

const principalSchema = z.object({
  id: text,
  kind: z.enum(PRINCIPAL_KINDS),
  roles: z.array(text),
  active: z.boolean(),
  shard: z.int(),
  owner: text.optional(),
  connected: z.literal(true).optional().describe("Set on an agent that its owner connected by signing in."),
  orphaned: z.literal(true).optional().describe("Set on an active agent whose owner has been deactivated."),
  email: text.optional(),
  public_key: publicJwkSchema.optional(),
  dimensions: z.partialRecord(z.enum(DIMENSIONS), dimension).optional(),
  record: z.record(text, z.unknown()).optional(),
  created_at: text,
  keys: z.array(
    z.object({ id: text, upstream: text.nullable(), created_at: text, expires_at: text.nullable() }),
  ),
});

export type PrincipalRecord = z.infer<typeof principalSchema>;

function principalRecord({ keys, revoked_keys, roles_lost, ...principal }: Principal): PrincipalRecord {
  return { ...principal, keys: keys.map(({ hash, ...key }) => key) };
}

const register = endpoint(
  {
    method: "post",
    path: "/principals",
    name: "principal.register",
    summary: "Register an agent, a person or a verifier, and get its first key",
    access: ADMINS,
    body: registrationSchema,
    reply: issuedKeySchema,
  },
  async ({ context, body: input }) =>
    changeReply(await askChange(context, "registerPrincipal", input), (key) => key),
);

const list = endpoint(
  {
    method: "get",
    path: "/principals",
    name: "principal.list",
    summary: "List principals by id",
    access: PEOPLE,
    query: z.strictObject({ kind: z.enum(PRINCIPAL_KINDS).optional(), ...paging }),
    reply: pageSchema(principalSchema),
  },
  async ({ context, query: { kind, cursor = "", limit } }) => {
    const found = [...context.snapshot.principals.values()].filter(
      (one) => one.id > cursor && (!kind || one.kind === kind),
    );
    found.sort((a, b) => (a.id < b.id ? -1 : 1));
    const left = new Set(
      [...context.snapshot.principals.values()].flatMap(({ id, active }) => (active ? [] : id.toLowerCase())),
    );
    const records = found.slice(0, limit + 1).map(
      (one): PrincipalRecord => ({
        ...principalRecord(one),
        ...(one.record && !maySeeAgent(context.snapshot, context.caller, one.id) && { record: undefined }),
        ...(one.active && one.owner && left.has(one.owner.toLowerCase()) && { orphaned: true }),
      }),
    );
    return pageOf(records, limit);
  },
);

const edit = endpoint(
  {
    method: "patch",
    path: "/principals/{id}",
    name: "principal.edit",
    summary: "Change roles, owner or email. Taking a role away voids the unspent approvals that relied on it",
    access: ADMINS,
    body: z
      .strictObject({
        roles: roleNames.optional().describe("Replaces the whole list."),
        owner: principalId.nullish().describe("Null removes it."),
        email: email.nullish(),
      })
      .refine((body) => Object.keys(body).length > 0, "needs roles, owner or email"),
    reply: principalSchema,
  },
  async ({ context, param, body }) => {
    const changed = await askChange(context, "editPrincipal", { id: param("id"), ...body });
    if (isRefusal(changed)) return changed;
    const edited = findPrincipal(await context.cache.reload(), param("id"));
    return isRefusal(edited) ? edited : new Receipted(principalRecord(edited), changed.receiptId);
  },
);

const deactivate = endpoint(
  {
    method: "delete",
    path: "/principals/{id}",
    name: "principal.deactivate",
    summary: "Deactivate a principal for good, with its tokens and its unspent approvals",
    access: ADMINS,
    query: z.strictObject({
      agents: z
        .enum(["true", "false"])
        .optional()
        .describe("Also deactivate every agent that this person owns."),
    }),
    reply: z.object({
      id: text,
      active: z.boolean(),
      stopped: z.array(text).describe("The person's agents that stopped with them."),
      orphaned: z.array(text).describe("Their agents that go on."),
    }),
  },
  async ({ context, param, query }) => {
    const id = param("id");
    const changed = await askChange(context, "deactivatePrincipal", { id, agents: query.agents === "true" });
    return changeReply(changed, (agents) => ({ id, active: false, ...agents }));
  },
);

const addKey = endpoint(
  {
    method: "post",
    path: "/principals/{id}/keys",
    name: "key.add",
    summary: "Issue another key",
    access: ADMINS,
    body: z.strictObject(keyOptions),
    reply: issuedKeySchema,
  },
  async ({ context, param, body }) => {
    const input = { id: param("id"), ...body };
    return changeReply(await askChange(context, "addKey", input), (key) => key);
  },
);

const revokeKey = endpoint(
  {
    method: "delete",
    path: "/principals/{id}/keys/{key_id}",
    name: "key.revoke",
    summary: "Revoke a key, with the unspent approvals that were asked for or given with it",
    access: ADMINS,
    reply: z.object({ id: text, key_id: text, revoked: z.boolean() }),
  },
  async ({ context, param }) => {
    const input = { id: param("id"), key_id: param("key_id") };
    const changed = await askChange(context, "revokeKey", input);
    return changeReply(changed, () => ({ ...input, revoked: true }));
  },
);

export const principalEndpoints: Endpoint[] = [register, list, edit, deactivate, addKey, revokeKey];
