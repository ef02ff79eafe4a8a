import { Hono } from "hono";
import * as z from "zod";
import type { App } from "../../app/api/app.ts";
import { type Endpoint, endpoint } from "../../app/api/endpoint.ts";
import { ask, type CallerContext, type RequestContext } from "../../kernel/context.ts";
import type { ControlSnapshot } from "../../kernel/control/snapshot.ts";
import { OVERSEERS } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { refusalReply } from "../../kernel/protocols/http/refusal-reply.ts";
import { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { readSecret } from "../../kernel/upstream/secret.ts";
import { appOf, type SlackApp } from "./policy-keys.ts";
import { answerPress, pressSchema } from "./press.ts";
import { freshSignature, isSignedWith } from "./signature.ts";
import { callSlack } from "./web-api.ts";

/** A press comes with its whole message, escaped as JSON and again as a form. */
const MAX_PRESS_BYTES = 256 * 1024;
const UNSIGNED = refuse(
  "unknown_caller",
  "The request has no signature of the policy's Slack app from the last 5 minutes.",
);

/** Slack wants its answer within 3 seconds, so the decision is made after it. */
async function acknowledge(context: RequestContext, request: Request): Promise<Response | Refusal> {
  const { cache, clock, env, memory } = context;
  const signature = freshSignature(request.headers, clock.now());
  if (!signature) return UNSIGNED;
  const body = await new IncomingBody(request, memory).read(MAX_PRESS_BYTES).finally(() => memory.release());
  if (isRefusal(body)) return body;
  const signer = (snapshot: ControlSnapshot): SlackApp | undefined => {
    const app = snapshot.epoch > 0 ? appOf(snapshot.policy) : undefined;
    const secret = app && readSecret(env, app.signing_secret);
    return typeof secret === "string" && isSignedWith(secret, signature, body) ? app : undefined;
  };
  // The cached snapshot may be stale. Only a press whose signature it accepts asks Control without a rate limit.
  const app = signer(await (signer(cache.current) ? cache.reload() : cache.reloadForStranger()));
  if (!app) return UNSIGNED;
  const press = pressSchema.safeParse(new URLSearchParams(Buffer.from(body).toString()).get("payload"));
  if (!press.success)
    return refuse("bad_request", "The payload is not a press of one of the gateway's buttons.");
  context.waitUntil(answerPress(context, app, press.data).catch((error) => logFault("slack.press", error)));
  return new Response(null);
}

export function slackRoutes(): App {
  const routes: App = new Hono();
  return routes.post("/gate/slack/interactions", async ({ env: context, req }) => {
    const reply = await acknowledge(context, req.raw);
    return isRefusal(reply) ? refusalReply(reply, context.origin) : reply;
  });
}

const statusSchema = z.object({
  workspace: z.string(),
  problem: z.string().nullable().describe("What is wrong with the app's token or secret."),
  backlog: z.array(z.object({ to: z.string(), waiting: z.int(), error: z.string().nullable() })),
});
export type SlackStatus = z.infer<typeof statusSchema>;

async function problemWith(context: CallerContext, app: SlackApp): Promise<string | null> {
  const secret = readSecret(context.env, app.signing_secret);
  if (isRefusal(secret)) return secret.detail;
  const tested = await callSlack(context, app, "auth.test", {});
  if ("error" in tested) return tested.error;
  const { team_id } = tested.value;
  return team_id === app.workspace
    ? null
    : `The token is for the workspace ${team_id}, and not ${app.workspace}.`;
}

const status = endpoint(
  {
    method: "get",
    path: "/slack",
    name: "slack.status",
    summary: "Test the Slack app's token, and see which messages are not getting through",
    access: OVERSEERS,
    reply: statusSchema,
  },
  async ({ context }) => {
    const app = appOf(context.snapshot.policy);
    if (!app) return refuse("not_found", "The policy has no slack.");
    const shards = await Promise.all(
      context.snapshot.shards.map((shard) => ask(context, shard, "slackBacklog", null)),
    );
    const backlog = [...Map.groupBy(shards.flat(), ({ to }) => to).values()].map((parts) =>
      parts.reduce((a, b) => ({ to: a.to, waiting: a.waiting + b.waiting, error: a.error ?? b.error })),
    );
    return { workspace: app.workspace, problem: await problemWith(context, app), backlog };
  },
);

export const slackEndpoints: Endpoint[] = [status];
