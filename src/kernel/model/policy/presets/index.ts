import { git } from "./git.ts";
import { github } from "./github.ts";
import { openai } from "./openai.ts";
import { message, type Preset, read, remove, write } from "./preset.ts";
import { resend } from "./resend.ts";
import { slack } from "./slack.ts";
import { stripe } from "./stripe.ts";

export const PRESETS: Record<string, Preset> = { stripe, github, slack, resend, openai, git };

/** Stands in for the URL of an upstream that is reached through a binding. */
export const BINDING_URL = "https://binding.invalid";

/** What each adapter brings, in the same form. */
export const ADAPTER_PRESETS: Record<string, Preset> = {
  service: { url: BINDING_URL },
  file: {
    url: BINDING_URL,
    operations: {
      list: read("GET /", 'has(query.prefix) ? query.prefix : ""', {
        fields: { prefix: "string", cursor: "string" },
      }),
      read: read("GET /{path*}", "path.path"),
      write: write("PUT /{path*}", "Write a file", "path.path", { opaque_body: true }),
      delete: remove("DELETE /{path*}", "Delete a file", "path.path"),
    },
  },
  email: {
    url: BINDING_URL,
    binding: "UPSTREAM_EMAIL",
    operations: {
      send: message("POST /send", "Send an email", 'body.recipients.join(", ")', {
        amount: "size(body.recipients)",
        fields: { to: "list", subject: "string", text: "string" },
        required: ["subject"],
      }),
    },
  },
};
