import * as z from "zod";
import { POLICY } from "../../../kernel/control/snapshot.ts";
import { waitingPolicies } from "../../../kernel/control/waiting-policies.ts";
import { MAX_YAML_LENGTH } from "../../../kernel/model/policy/yaml-file.ts";
import { ADMINS, OVERSEERS } from "../../../kernel/model/principal.ts";
import { refuse } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { askChange } from "../../changes.ts";
import { changeReply, type Endpoint, endpoint } from "../endpoint.ts";
import { pageSchema, paging } from "../schemas.ts";

const YAML = "application/yaml";
const text = z.string();

const read = endpoint(
  {
    method: "get",
    path: "/policy",
    name: "policy.read",
    summary: "The active policy. Its ETag is its hash",
    access: OVERSEERS,
    replyType: YAML,
  },
  async ({ context }) => {
    const { text, hash } = context.snapshot.get(POLICY);
    return new Response(text, {
      headers: {
        "Content-Type": `${YAML}; charset=utf-8`,
        ETag: `"${hash}"`,
        "Cache-Control": "no-store, no-transform",
      },
    });
  },
);

const activate = endpoint(
  {
    method: "put",
    path: "/policy",
    name: "policy.activate",
    summary: "Replace the policy. With If-Match, only if that one is still active",
    access: ADMINS,
    body: z.string(),
    bodyType: YAML,
    bodyLimit: MAX_YAML_LENGTH,
    reply: z.object({ version: z.int(), hash: z.string() }),
  },
  async ({ context, request, body: text }) => {
    const tag = request.headers.get("if-match")?.replace(/^(W\/)?"(.*)"$/, "$2");
    const input = { text, ifMatch: tag === "*" ? undefined : tag };
    return changeReply(await askChange(context, "activatePolicy", input), (active) => active);
  },
);

const versionSchema = z.object({ version: z.int(), hash: text, activated_by: text, activated_at: text });

const history = endpoint(
  {
    method: "get",
    path: "/policy/versions",
    name: "policy.history",
    summary: "List the policy's versions, newest first",
    access: OVERSEERS,
    query: z.strictObject({ ...paging, cursor: z.coerce.number().int().min(1).optional() }),
    reply: pageSchema(versionSchema),
  },
  async ({ context, query: { cursor, limit } }) => {
    const items = await askControl(context.stubs, "policyVersions", { before: cursor, limit });
    const last = items.at(-1)?.version ?? 1;
    return { items, next: last > 1 ? String(last) : null };
  },
);

const readVersion = endpoint(
  {
    method: "get",
    path: "/policy/versions/{version}",
    name: "policy.version",
    summary: "Read one version. To roll back, PUT its text",
    access: OVERSEERS,
    reply: versionSchema.extend({ text }),
  },
  async ({ context, param }) =>
    (await askControl(context.stubs, "policyByVersion", { version: Number(param("version")) || 0 })) ??
    refuse("not_found", "The policy has no such version."),
);

const readWaiting = endpoint(
  {
    method: "get",
    path: "/policy/changes/{id}",
    name: "policy.change",
    summary: "Read a policy that waits for another admin",
    access: OVERSEERS,
    reply: z.object({ id: text, text }),
  },
  async ({ context, param }) => {
    const waiting = (await waitingPolicies(context.stubs)).find(({ id }) => id === param("id"));
    return waiting
      ? { id: waiting.id, text: waiting.text }
      : refuse("not_found", "No such policy is waiting.");
  },
);

export const policyEndpoints: Endpoint[] = [read, activate, history, readVersion, readWaiting];
