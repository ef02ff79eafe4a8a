import * as z from "zod";
import { shardOf } from "../../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../../kernel/context.ts";
import { newHomedId } from "../../../kernel/model/ids.ts";
import { duration } from "../../../kernel/model/policy/schema/common.ts";
import { ADMINS, AGENTS, type Principal, RESPONDERS, sharedHolder } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { DAY, HOUR, SECOND, timestamp } from "../../../kernel/model/time.ts";
import { mintSessionKey } from "../../../kernel/model/token/api-key.ts";
import { NO_SUCH_SESSION } from "../../../kernel/shard/sessions.ts";
import { type Endpoint, endpoint, Receipted } from "../endpoint.ts";

const MAX_CONTEXT_LENGTH = 4096;

/** Seconds, as OAuth gives them, or a duration as a policy writes it. */
const lifetime = z.union(
  [
    z
      .int()
      .min(1)
      .max(DAY / SECOND)
      .transform((seconds) => seconds * SECOND),
    duration(DAY),
  ],
  { error: "must be seconds or a duration such as 30m, at most 24h" },
);

const open = endpoint(
  {
    method: "post",
    path: "/sessions",
    name: "session.open",
    summary: "Make a key for one conversation, with context that the model cannot change",
    access: AGENTS,
    body: z.strictObject({
      context: z.record(z.string(), z.unknown()).default({}),
      expires_in: lifetime.optional(),
    }),
    reply: z.object({ id: z.string(), key: z.string(), expires_at: z.string() }),
  },
  async ({ context, body }) => {
    const { caller, key, snapshot, credentials } = context;
    if (context.session)
      return refuse("forbidden", "A session's key cannot make sessions. Use the agent's own key.");
    if (!key)
      return refuse("forbidden", "A session ends with the key that made it, so a token cannot make one.");
    const text = JSON.stringify(body.context);
    if (text.length > MAX_CONTEXT_LENGTH)
      return refuse("too_large", `A session's context may have ${MAX_CONTEXT_LENGTH} characters as JSON.`);
    const id = newHomedId("ses", caller.shard);
    const endsAt = Math.min(
      context.clock.now() + (body.expires_in ?? HOUR),
      Date.parse(key.expires_at ?? "") || Number.POSITIVE_INFINITY,
    );
    const opened = await ask(context, caller.shard, "startSession", {
      id,
      agent: caller.id,
      endsAt,
      context: text,
    });
    if (isRefusal(opened)) return opened;
    const claims = {
      principal: caller.id,
      epoch: Math.min(credentials.epoch, snapshot.epoch),
      keyId: key.id,
      session: id,
    };
    return new Receipted(
      { id, key: mintSessionKey(context.keyring().macKey, claims), expires_at: timestamp(endsAt) },
      opened.receiptId,
    );
  },
);

const end = endpoint(
  {
    method: "delete",
    path: "/sessions/{id}",
    name: "session.end",
    summary: "End a session. Its key stops working at once",
    access: { kinds: ["agent", "person"], roles: RESPONDERS.roles },
    reply: z.object({ id: z.string() }),
  },
  async ({ context, param }) => {
    const { caller, session } = context;
    const id = param("id");
    const shard = session && session.id !== id ? null : shardOf(context, id);
    if (shard === null) return NO_SUCH_SESSION;
    const ended = await ask(context, shard, "endSession", {
      id,
      by: caller.id,
      agent: caller.kind === "agent" ? caller.id : null,
    });
    return isRefusal(ended) ? ended : new Receipted({ id }, ended.receiptId);
  },
);

const ofSession = z.strictObject({
  session: z
    .string()
    .regex(/^ses_\w{1,80}$/)
    .optional(),
});

function agentNamed({ snapshot }: CallerContext, id: string): Principal | Refusal {
  const agent = snapshot.principals.get(id);
  return agent?.kind === "agent" ? agent : refuse("not_found", `There is no agent ${quoted(id)}.`);
}

const readMemory = endpoint(
  {
    method: "get",
    path: "/principals/{id}/memory",
    name: "memory.read",
    summary: "What an agent, or one of its sessions, has been told. A list is null once it is incomplete",
    access: RESPONDERS,
    query: ofSession,
    reply: z.object({ memory: z.record(z.string(), z.array(z.string()).nullable()) }),
  },
  async ({ context, param, query }) => {
    const agent = agentNamed(context, param("id"));
    return isRefusal(agent)
      ? agent
      : {
          memory: await ask(context, agent.shard, "listMemory", {
            agent: agent.id,
            holder: sharedHolder(agent),
            ...query,
          }),
        };
  },
);

const forget = endpoint(
  {
    method: "delete",
    path: "/principals/{id}/memory",
    name: "memory.clear",
    summary: "Clear the memory of an agent, or of one of its sessions",
    access: ADMINS,
    query: ofSession,
    reply: z.object({ id: z.string() }),
  },
  async ({ context, param, query }) => {
    const agent = agentNamed(context, param("id"));
    if (isRefusal(agent)) return agent;
    const { receiptId } = await ask(context, agent.shard, "clearMemory", {
      agent: agent.id,
      holder: sharedHolder(agent),
      ...query,
      by: context.caller.id,
    });
    return new Receipted({ id: agent.id }, receiptId);
  },
);

export const sessionEndpoints: Endpoint[] = [open, end, readMemory, forget];
