import * as z from "zod";
import { MAX_YAML_LENGTH } from "../../core/policy/yaml-file.ts";
import { ADMINS } from "../../core/principal.ts";
import { actorOf } from "../../gate/visit.ts";
import { POLICY } from "../../state/directory.ts";
import { askControl } from "../../state/links.ts";
import { changeReply } from "../changed.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";

const YAML = "application/yaml";

const read = endpoint(
  {
    method: "get",
    path: "/policy",
    name: "policy.read",
    summary: "The active policy. Its ETag is its hash",
    access: ADMINS,
    replyType: YAML,
  },
  async ({ visit }) => {
    const { text, hash } = visit.directory.get(POLICY);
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
  async ({ visit, request, body: text }) => {
    const tag = request.headers.get("if-match")?.replace(/^(W\/)?"(.*)"$/, "$2");
    const input = { text, ifMatch: tag === "*" ? undefined : tag };
    return changeReply(
      await askControl(visit.links, "activatePolicy", { actor: actorOf(visit), input }),
      (active) => active,
    );
  },
);

export const policyEndpoints: Endpoint[] = [read, activate];
