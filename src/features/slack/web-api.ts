import * as z from "zod";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { formatDuration, SECOND } from "../../kernel/model/time.ts";
import type { Platform } from "../../kernel/runtime/host.ts";
import { readSecret } from "../../kernel/upstream/secret.ts";
import type { SlackApp } from "./policy-keys.ts";

export const SLACK_TIMEOUT = 10 * SECOND;

const posted = z.object({ channel: z.string(), ts: z.string() });
const user = z.object({
  id: z.string(),
  team_id: z.string().optional(),
  deleted: z.boolean().optional(),
  is_bot: z.boolean().optional(),
  is_restricted: z.boolean().optional(),
  is_ultra_restricted: z.boolean().optional(),
  is_stranger: z.boolean().optional(),
  is_email_confirmed: z.boolean().optional(),
  profile: z.object({ email: z.string().nullish() }).optional(),
});
export type SlackUser = z.infer<typeof user>;

const REPLIES = {
  "auth.test": z.object({ team_id: z.string() }),
  "chat.postEphemeral": z.object({}),
  "chat.postMessage": posted,
  "chat.update": posted,
  "users.info": z.object({ user }),
  "users.lookupByEmail": z.object({ user }),
};
type Replies = { [Method in keyof typeof REPLIES]: z.infer<(typeof REPLIES)[Method]> };
const SCHEMAS: { [Method in keyof Replies]: z.ZodType<Replies[Method]> } = REPLIES;

const turnedDown = z.object({ ok: z.literal(false), error: z.string().regex(/^\w{1,80}$/) });

/** Its words are the gateway's own and Slack's error code, and hold no secret. */
export interface SlackError {
  error: string;
  /** How long Slack has asked to be left alone. */
  pause?: number;
}

/** One try of a Web API method. A form is the one encoding that every method takes. */
export async function callSlack<Method extends keyof Replies>(
  { env, clock }: Pick<Platform, "env" | "clock">,
  app: SlackApp,
  method: Method,
  fields: Record<string, string>,
): Promise<{ value: Replies[Method] } | SlackError> {
  const token = readSecret(env, app.bot_token);
  if (isRefusal(token)) return { error: token.detail };
  const timeout = new AbortController();
  const stopTimer = clock.after(SLACK_TIMEOUT, () => timeout.abort());
  try {
    const response = await fetch(`${app.api_url.replace(/\/$/, "")}/${method}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "user-agent": "Countersign" },
      body: new URLSearchParams(fields),
      redirect: "manual",
      signal: timeout.signal,
    });
    const json: unknown = await response.json().catch(() => null);
    const read = z
      .object({ ok: z.literal(true) })
      .and(SCHEMAS[method])
      .safeParse(json);
    if (response.ok && read.success) return { value: read.data };
    const answer =
      turnedDown.safeParse(json).data?.error ?? (response.ok ? "an unknown reply" : response.status);
    return {
      error: `Slack answered ${method} with ${answer}.`,
      pause: (Number(response.headers.get("retry-after")) || 0) * SECOND,
    };
  } catch {
    const what = timeout.signal.aborted
      ? `did not answer within ${formatDuration(SLACK_TIMEOUT)}`
      : "could not be reached";
    return { error: `Slack ${what}.` };
  } finally {
    stopTimer();
  }
}
