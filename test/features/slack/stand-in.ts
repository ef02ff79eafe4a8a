// Slack's Web API and its requests to an app, as docs.slack.dev describes them, for the app of the shipped manifest.
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import * as z from "zod";
import { rawRequest } from "../../support/caller.ts";
import { startUpstream } from "../../support/upstream.ts";

export const [WORKSPACE, CHANNEL] = ["T0ACME", "C0FINANCE"];
export const BOT_TOKEN = "bot-token-not-to-be-logged";
export const SIGNING_SECRET = "signing-secret-not-to-be-logged";

const manifest = parse(readFileSync(new URL("../../../docs/slack-manifest.yaml", import.meta.url), "utf8"));
const granted = (scope) => manifest.oauth_config.scopes.bot.includes(scope);
const SCOPES = {
  "chat.postMessage": "chat:write",
  "chat.postEphemeral": "chat:write",
  "chat.update": "chat:write",
  "users.info": "users:read",
  "users.lookupByEmail": "users:read.email",
};

const text = (most) => z.string().min(1).max(most);
const plain = (most) =>
  z.strictObject({ type: z.literal("plain_text"), text: text(most), emoji: z.boolean().optional() });
const style = z.enum(["primary", "danger"]).optional();
const button = z.strictObject({
  type: z.literal("button"),
  action_id: text(255),
  text: plain(75),
  value: text(2000),
  style,
  confirm: z
    .strictObject({ title: plain(100), text: plain(300), confirm: plain(30), deny: plain(30), style })
    .optional(),
});
const blocksSchema = z
  .array(
    z.discriminatedUnion("type", [
      z.strictObject({ type: z.literal("header"), text: plain(150) }),
      z.strictObject({ type: z.literal("divider") }),
      z.strictObject({ type: z.literal("actions"), elements: z.array(button).min(1).max(25) }),
      z.strictObject({
        type: z.literal("section"),
        text: z.union([plain(3000), z.strictObject({ type: z.literal("mrkdwn"), text: text(3000) })]),
        expand: z.boolean().optional(),
      }),
    ]),
  )
  .max(50);

/** What a reader sees of a message. */
function viewOf({ text, blocks, ...place }) {
  const buttons = blocks.flatMap(({ elements = [] }) => elements);
  const lines = blocks.flatMap((block) => block.text?.text.split("\n") ?? []);
  return { ...place, headline: text, blocks, lines, buttons, offered: buttons.map(({ text }) => text.text) };
}

export async function startSlack() {
  const [users, messages, ephemeral] = [new Map(), [], []];
  let serial = 0;
  const found = (user) =>
    user && { user: { ...user, profile: granted("users:read.email") ? user.profile : {} } };
  const methods = {
    "auth.test": () => ({ team_id: WORKSPACE }),
    "users.info": ({ user }) => found(users.get(user)) ?? "user_not_found",
    "users.lookupByEmail": ({ email }) =>
      found(users.values().find(({ profile }) => profile.email.toLowerCase() === email)) ?? "users_not_found",
    "chat.postMessage"({ channel: to, text, blocks }) {
      const isDirect = users.has(to);
      if (!isDirect && to !== CHANNEL) return "channel_not_found";
      if (isDirect && !manifest.features.app_home.messages_tab_enabled) return "messages_tab_disabled";
      const place = {
        channel: isDirect ? `D${to}` : to,
        ts: `1700000000.${String(++serial).padStart(6, "0")}`,
      };
      messages.push(viewOf({ ...place, text, blocks }));
      return place;
    },
    "chat.update"({ channel, ts, text, blocks }) {
      const index = messages.findIndex((one) => one.channel === channel && one.ts === ts);
      if (index === -1) return "message_not_found";
      messages[index] = viewOf({ channel, ts, text, blocks });
      return { channel, ts };
    },
    "chat.postEphemeral"({ channel, user, text, blocks }) {
      ephemeral.push(viewOf({ channel, user, text, blocks }));
      return { message_ts: "1700000000.000000" };
    },
  };
  function answer({ url, headers, text }) {
    const method = url.replace("/api/", "");
    if (!methods[method]) return "unknown_method";
    if (headers.authorization !== `Bearer ${BOT_TOKEN}`) return "invalid_auth";
    if (SCOPES[method] && !granted(SCOPES[method])) return "missing_scope";
    if (!headers["content-type"].startsWith("application/x-www-form-urlencoded")) return "invalid_post_type";
    const fields = Object.fromEntries(new URLSearchParams(text));
    const blocks = blocksSchema.safeParse(JSON.parse(fields.blocks ?? "[]"));
    return blocks.success ? methods[method]({ ...fields, blocks: blocks.data }) : "invalid_blocks";
  }
  // Slack reports most errors with a 200.
  const server = await startUpstream((received, response) => {
    const result = answer(received);
    const json = typeof result === "string" ? { ok: false, error: result } : { ok: true, ...result };
    response.setHeader("content-type", "application/json").end(JSON.stringify(json));
  });

  return Object.assign(server, {
    messages,
    ephemeral,
    addUser(email, more = {}) {
      const user = {
        id: `U${++serial}`,
        team_id: WORKSPACE,
        is_email_confirmed: true,
        profile: { email },
        ...more,
      };
      users.set(user.id, user);
      return user.id;
    },
    /** The request that Slack sends when a user presses a button. */
    pressOf(user, { channel, ts, blocks, buttons }, label) {
      const { confirm, ...action } = buttons.find(({ text }) => text.text === label);
      return {
        type: "block_actions",
        team: { id: WORKSPACE },
        user: { id: user, team_id: users.get(user)?.team_id },
        channel: { id: channel },
        container: { type: "message", channel_id: channel, message_ts: ts },
        message: { ts, blocks },
        response_url: `${server.url}/respond`,
        actions: [{ ...action, action_ts: "1700000001.000001" }],
      };
    },
    deliver(origin, payload, { secret = SIGNING_SECRET, at = Date.now(), sent = payload } = {}) {
      const formOf = (json) => new URLSearchParams({ payload: JSON.stringify(json) }).toString();
      const timestamp = String(Math.floor(at / 1000));
      const signature = createHmac("sha256", secret)
        .update(`v0:${timestamp}:${formOf(payload)}`)
        .digest("hex");
      return rawRequest(origin, new URL(manifest.settings.interactivity.request_url).pathname, {
        method: "POST",
        headers: {
          "content-type": "application/x-www-form-urlencoded",
          "x-slack-request-timestamp": timestamp,
          "x-slack-signature": `v0=${signature}`,
        },
        body: formOf(sent),
      });
    },
  });
}
