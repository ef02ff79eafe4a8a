import * as z from "zod";
import { type Lines, plainText } from "./blocks.ts";

export const CHOICES = ["approve", "deny"] as const;
export type ButtonName = (typeof CHOICES)[number];

/** What a button carries, and Slack sends back under its signature. */
export const buttonSchema = z.strictObject({
  id: z.string(),
  hash: z.string(),
  /** Known only to the gateway and its message, so that no other message of the app can decide an action. */
  nonce: z.string(),
  /** So that a press from before an approval was withdrawn cannot be replayed after it. */
  withdrawals: z.int(),
});
export type Button = z.infer<typeof buttonSchema>;

/** Slack's limit for a dialog's text. */
const MAX_QUESTION = 300;
const LOOKS = { approve: { label: "Approve", style: "primary" }, deny: { label: "Deny", style: "danger" } };

/** Each asks once more, since a channel scrolls under the pointer. */
export function buttons(decisions: readonly ButtonName[], button: Button, about: Lines): object[] {
  const elements = decisions.map((decision) => {
    const { label, style } = LOOKS[decision];
    return {
      type: "button",
      action_id: decision,
      text: plainText([label]),
      style,
      value: JSON.stringify(button),
      confirm: {
        title: plainText([`${label} this action?`]),
        text: plainText(about, MAX_QUESTION),
        confirm: plainText([label]),
        deny: plainText(["Go back"]),
        style,
      },
    };
  });
  return elements.length > 0 ? [{ type: "actions", elements }] : [];
}
