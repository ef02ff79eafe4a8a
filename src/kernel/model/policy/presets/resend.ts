import { message, type Preset, permit, read, remove, write } from "./preset.ts";

const ID = "path.id";
const listed = (name: string): string => `(has(body.${name}) && body.${name} != null ? body.${name} : [])`;
const RECIPIENTS = `(${["to", "cc", "bcc"].map(listed).join(" + ")})`;

/** Names follow the `resend` package's. An email's amount is its number of recipients. */
export const resend: Preset = {
  url: "https://api.resend.com",
  credential: { type: "bearer", secret: "UPSTREAM_RESEND" },
  dialect: "resend",
  assertion: false,
  headers: { bind: ["x-batch-validation"] },
  operations: {
    read: read("GET /{rest*}", "path.rest"),
    // Its reply holds the webhook's signing secret.
    "webhooks.get": permit("GET /webhooks/{id}", "Read a webhook's secret", ID),
    "emails.send": message("POST /emails", "Send an email", `${RECIPIENTS}.join(", ")`, {
      amount: `size(${RECIPIENTS})`,
      fields: { from: "string", to: "list", cc: "list", bcc: "list", subject: "string" },
      required: ["to"],
      idempotent: true,
    }),
    // How many people these reach is not one number in the request, so it counts as more than any limit.
    "batch.send": message("POST /emails/batch", "Send a batch of emails", undefined, {
      amount: "null",
      idempotent: true,
    }),
    "broadcasts.create": message("POST /broadcasts", "Create a broadcast", "body.segment_id", {
      amount: "has(body.send) && body.send != false ? dyn(null) : 0",
    }),
    "broadcasts.send": message("POST /broadcasts/{id}/send", "Send a broadcast", ID, { amount: "null" }),
    "broadcasts.update": write("PATCH /broadcasts/{id}", "Change a broadcast", ID),
    "broadcasts.remove": remove("DELETE /broadcasts/{id}", "Delete a broadcast", ID),
    "emails.update": write("PATCH /emails/{id}", "Reschedule an email", ID),
    "emails.cancel": write("POST /emails/{id}/cancel", "Cancel an email", ID),
    "contacts.create": write("POST /contacts", "Add a contact", "body.email"),
    "contacts.update": write("PATCH /contacts/{id}", "Change a contact", ID),
    "contacts.remove": remove("DELETE /contacts/{id}", "Delete a contact", ID),
    "segments.create": write("POST /segments", "Create a segment", "body.name"),
    "segments.remove": remove("DELETE /segments/{id}", "Delete a segment", ID),
    "templates.create": write("POST /templates", "Create a template", "body.name"),
    "templates.update": write("PATCH /templates/{id}", "Change a template", ID),
    "templates.remove": remove("DELETE /templates/{id}", "Delete a template", ID),
    "domains.create": permit("POST /domains", "Add a sending domain", "body.name"),
    "domains.remove": remove("DELETE /domains/{id}", "Delete a sending domain", ID),
    "apiKeys.create": permit("POST /api-keys", "Create an API key", "body.name"),
    "apiKeys.remove": permit("DELETE /api-keys/{id}", "Revoke an API key", ID),
    "webhooks.create": permit("POST /webhooks", "Send events to", "body.endpoint"),
    "webhooks.remove": remove("DELETE /webhooks/{id}", "Delete a webhook", ID),
  },
};
