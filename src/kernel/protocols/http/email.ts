import * as z from "zod";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { noDoubts } from "../../model/action/form.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { visible } from "../../model/text.ts";
import { type ParsedBody, parseBody } from "./body.ts";

const MAX_RECIPIENTS = 50;

const line = z
  .string()
  .min(1)
  .max(998)
  .regex(/^[^\p{Cc}\p{Zl}\p{Zp}]*$/u, "may not hold a line break or a control character");
/** Bare, because in `"a@acme.example" <b@elsewhere.example>` a rule and a mail server see different people. */
const address = z.email({ error: "must be one bare address, such as team@acme.example" }).max(254);
const addresses = z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(address));

const emailSchema = z
  .strictObject({
    to: addresses.refine((list) => list.length > 0, "needs an address"),
    cc: addresses.default([]),
    bcc: addresses.default([]),
    reply_to: address.optional(),
    subject: line,
    text: z.string().optional(),
    html: z.string().optional(),
    attachments: z
      .array(
        z.strictObject({
          filename: line,
          type: z.string().regex(/^[\w.+-]+\/[\w.+-]+$/, "must be a media type such as text/csv"),
          content_base64: z.base64(),
        }),
      )
      .max(32)
      .default([]),
  })
  .refine(({ text, html }) => text !== undefined || html !== undefined, "needs text or html")
  .refine(
    ({ to, cc, bcc }) => to.length + cc.length + bcc.length <= MAX_RECIPIENTS,
    `may have at most ${MAX_RECIPIENTS} recipients`,
  );

export function readEmail(request: UpstreamRequest, limit: number): z.infer<typeof emailSchema> | Refusal {
  const body = parseBody(request, limit, noDoubts());
  if (isRefusal(body)) return body;
  if (body.unreadable) return refuse("bad_request", `The email cannot be read: ${body.unreadable}.`);
  const { data, error } = emailSchema.safeParse(body.value);
  if (data) return data;
  const [issue] = error.issues;
  const problem = [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
  return refuse("bad_request", `The email was not accepted: ${visible(problem.slice(0, 300))}.`);
}

/** The message as rules and approvers see it. `recipients` is everyone who gets it, in lower case. */
export function emailBody(request: UpstreamRequest, limit: number): ParsedBody | Refusal {
  const email = readEmail(request, limit);
  if (isRefusal(email)) return email;
  const recipients = new Set([...email.to, ...email.cc, ...email.bcc].map((one) => one.toLowerCase()));
  return { value: { ...email, recipients: [...recipients] }, unreadable: null };
}
