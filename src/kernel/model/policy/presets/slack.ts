import type { JsonObject } from "../../json/value.ts";
import { described, type Preset, read, write } from "./preset.ts";

/** Slack takes a method's arguments from the body or from the query. */
const argument = (name: string): string => `has(body.${name}) ? body.${name} : query.${name}`;
const CHANNEL = argument("channel");
const USER = argument("user");
const FILE = argument("file");

/** By type, then by method: its title and its target. */
const CHANGES: Record<string, Record<string, [title: string, target?: string]>> = {
  send_message: {
    "chat.postMessage": ["Post a message", CHANNEL],
    "chat.postEphemeral": ["Post a private notice", CHANNEL],
    "chat.scheduleMessage": ["Schedule a message", CHANNEL],
    "chat.meMessage": ["Post a message", CHANNEL],
    "chat.update": ["Change a message", CHANNEL],
    "chat.startStream": ["Start a streamed message", CHANNEL],
    "chat.appendStream": ["Add to a streamed message", CHANNEL],
    "chat.stopStream": ["End a streamed message", CHANNEL],
    "files.completeUploadExternal": [
      "Share a file",
      // It takes one channel, a list of them, or both, and the target must show them all.
      `(${["body.channel_id", "body.channels", "query.channel_id", "query.channels"].map((name) => `(has(${name}) ? [${name}] : [])`).join(" + ")}).join(",")`,
    ],
  },
  write: {
    "conversations.create": ["Create a channel", argument("name")],
    "conversations.open": ["Open a direct conversation", argument("users")],
    "conversations.join": ["Join a channel", CHANNEL],
    "conversations.leave": ["Leave a channel", CHANNEL],
    "conversations.rename": ["Rename a channel", CHANNEL],
    "conversations.setTopic": ["Set a channel's topic", CHANNEL],
    "conversations.setPurpose": ["Set a channel's purpose", CHANNEL],
    "reactions.add": ["React to a message", CHANNEL],
    "reactions.remove": ["Take back a reaction", CHANNEL],
    "pins.add": ["Pin a message", CHANNEL],
    "pins.remove": ["Unpin a message", CHANNEL],
    "views.open": ["Open a dialog"],
    "views.update": ["Change a dialog"],
    "views.publish": ["Publish a home tab", argument("user_id")],
  },
  delete: {
    "chat.delete": ["Delete a message", CHANNEL],
    "chat.deleteScheduledMessage": ["Delete a scheduled message", CHANNEL],
    "conversations.archive": ["Archive a channel", CHANNEL],
    "files.delete": ["Delete a file", FILE],
    "admin.conversations.delete": ["Delete a channel", argument("channel_id")],
  },
  change_permissions: {
    "conversations.invite": ["Invite to a channel", CHANNEL],
    "conversations.inviteShared": ["Share a channel outside the workspace", CHANNEL],
    "conversations.kick": ["Remove from a channel", CHANNEL],
    "files.sharedPublicURL": ["Make a file public", FILE],
    "usergroups.users.update": ["Set a group's members", argument("usergroup")],
    "admin.users.invite": ["Invite to the workspace", argument("email")],
    "admin.users.remove": ["Remove from the workspace", argument("user_id")],
    "admin.users.setAdmin": ["Make an admin", argument("user_id")],
    "admin.users.setOwner": ["Make an owner", argument("user_id")],
  },
};

/** By method: its target. Slack's clients send reads as POST too, so only a list can tell them. */
const READS: Record<string, string | undefined> = {
  "api.test": undefined,
  "auth.test": undefined,
  "team.info": undefined,
  "emoji.list": undefined,
  "search.messages": undefined,
  "conversations.list": undefined,
  "conversations.info": CHANNEL,
  "conversations.history": CHANNEL,
  "conversations.replies": CHANNEL,
  "conversations.members": CHANNEL,
  "chat.getPermalink": CHANNEL,
  "reactions.get": CHANNEL,
  "pins.list": CHANNEL,
  "files.list": CHANNEL,
  "files.info": FILE,
  "users.list": undefined,
  "users.info": USER,
  "users.conversations": USER,
  "users.profile.get": USER,
  "users.lookupByEmail": argument("email"),
  "usergroups.list": undefined,
  "usergroups.users.list": argument("usergroup"),
};

const changes = Object.entries(CHANGES).flatMap(([type, methods]) =>
  Object.entries(methods).map(([method, [title, target]]): [string, JsonObject] => [
    method,
    { match: `POST /${method}`, encoding: "form", ...described(type, title, target) },
  ]),
);
const reads = Object.entries(READS).map(([method, target]): [string, JsonObject] => [
  method,
  read(`* /${method}`, target, { encoding: "form" }),
]);

/** Each operation has its Web API method's name. */
export const slack: Preset = {
  url: "https://slack.com/api",
  credential: { type: "bearer", secret: "UPSTREAM_SLACK" },
  dialect: "slack",
  assertion: false,
  // An upload URL carries its own authority.
  hosts: { files: { url: "https://files.slack.com", credential: false } },
  operations: {
    ...Object.fromEntries([...reads, ...changes]),
    "files.getUploadURLExternal": write(
      "* /files.getUploadURLExternal",
      "Start an upload",
      argument("filename"),
      {
        encoding: "form",
        reply_urls: ["upload_url"],
      },
    ),
    "files.uploadContent": write("POST /upload/{rest*}", "Upload a file's content", undefined, {
      host: "files",
    }),
  },
};
