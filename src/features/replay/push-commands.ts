import * as z from "zod";
import type { Json } from "../../kernel/model/json/value.ts";

const pushSchema = z.object({
  refs: z.array(z.object({ name: z.string(), old: z.string(), new: z.string() })),
  options: z.array(z.string()),
});

/** git's pkt-lines, and the flush that ends them. */
function section(lines: string[]): string {
  const packets = lines.map(
    (line) => `${(Buffer.byteLength(line) + 5).toString(16).padStart(4, "0")}${line}\n`,
  );
  return `${packets.join("")}0000`;
}

/** The head of a git push that reads as this body did. Null if it is not a push's. */
export function pushCommands(body: Json): string | null {
  const push = pushSchema.safeParse(body).data;
  if (!push) return null;
  const commands = push.refs.map((ref) => `${ref.old} ${ref.new} ${ref.name}\0push-options`);
  return section(commands) + (commands.length > 0 ? section(push.options) : "");
}
