import { visible } from "../../../kernel/model/text.ts";

/** Slack's limit for a section's text. */
const MAX_TEXT = 3000;
const CUT = "… (cut)";

/** An empty one is left out. */
export type Lines = (string | false | null | undefined)[];

/** The three characters with which Slack marks mentions and links. */
const escaped = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** A line break within a line is spelt out, so that an agent's text cannot pass for a line of the gateway's. */
function joined(lines: Lines): string {
  return escaped(lines.flatMap((line) => (line ? visible(line) : [])).join("\n"));
}

export function fits(lines: Lines): boolean {
  return joined(lines).length <= MAX_TEXT;
}

/** Slack reads no formatting, mention, link or emoji in such an object. */
export function plainText(lines: Lines, limit = MAX_TEXT): object {
  const whole = joined(lines);
  const start = whole.slice(0, limit - CUT.length).replace(/&\w*$/, "");
  return {
    type: "plain_text",
    text: whole.length > limit ? start.toWellFormed() + CUT : whole,
    emoji: false,
  };
}

/** Without `expand`, Slack may fold a text away behind "see more". */
export function section(lines: Lines): object[] {
  return lines.some(Boolean) ? [{ type: "section", text: plainText(lines), expand: true }] : [];
}

export function link(url: string, label: string): object {
  return { type: "section", text: { type: "mrkdwn", text: `<${escaped(url)}|${label}>` } };
}
