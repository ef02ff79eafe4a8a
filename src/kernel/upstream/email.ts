import { Buffer } from "node:buffer";
import { isRefusal, refuse } from "../model/refusal.ts";
import { readEmail } from "../protocols/http/email.ts";
import { logFault } from "../runtime/log.ts";
import type { Adapter } from "./adapter.ts";
import { bindingOf } from "./binding.ts";

/** Hands a message to Cloudflare's `send_email` binding, field by field: no header is ever written here. */
export const sendEmail: Adapter = async (outbound) => {
  const { settings } = outbound.upstream;
  const mailer = bindingOf(outbound, "send");
  if (isRefusal(mailer)) return mailer;
  const from = settings.protocol === "http" && settings.from;
  if (!mailer.binding || !from) return refuse("unavailable", "The upstream has no sender.");
  const email = readEmail(outbound.request, settings.max_body);
  if (isRefusal(email)) return email;

  const { to, cc, bcc, subject, text, html, reply_to } = email;
  const attachments = email.attachments.map(({ filename, type, content_base64 }) => ({
    disposition: "attachment" as const,
    filename,
    type,
    content: new Uint8Array(Buffer.from(content_base64, "base64")),
  }));
  const message = { from, to, cc, bcc, subject, text, html, replyTo: reply_to, attachments };
  outbound.onLeaving(outbound.request);
  const { messageId } = await mailer.binding.send(message).catch((error) => {
    // The agent hears only that the outcome is unknown. An operator needs the cause, such as an unverified sender.
    logFault("email", error);
    throw error;
  });
  return { response: Response.json({ id: messageId }), secrets: [] };
};
