import * as z from "zod";
import type { Action } from "../../../../kernel/model/action/action.ts";
import { hashJson } from "../../../../kernel/model/hash.ts";
import { isJsonObject } from "../../../../kernel/model/json/value.ts";
import { quoted } from "../../../../kernel/model/text.ts";
import { differences } from "../differences.ts";
import { ControlFindings, controlSchema, notApplicable } from "../findings.ts";
import type { Reading } from "../reading.ts";
import type { Scope } from "../statements.ts";

export const bindingSchema = controlSchema.extend({
  differences: z.array(z.object({ field: z.string(), proposed: z.string(), approved: z.string() })),
});

type Binding = z.infer<typeof bindingSchema>;

/** The members in which an action goes beyond what a reviewer looked at. */
export function beyondScope(action: Partial<Pick<Action, keyof Scope>>, scope: Scope): (keyof Scope)[] {
  const within = (asked: string[] = [], seen = asked): boolean => asked.every((one) => seen.includes(one));
  const beyond: (keyof Scope)[] = [];
  if (scope.target !== undefined && action.target !== undefined && scope.target !== action.target)
    beyond.push("target");
  if (!within(action.filesystem_scope, scope.filesystem_scope)) beyond.push("filesystem_scope");
  if (!within(action.network_scope, scope.network_scope)) beyond.push("network_scope");
  if ((action.execution_count ?? 0) > (scope.execution_count ?? Infinity)) beyond.push("execution_count");
  return beyond;
}

function compareHashes(
  found: ControlFindings,
  approvedHash: string,
  hashes: Record<string, string | undefined>,
): void {
  if (!approvedHash.startsWith("sha256:")) {
    const algorithm = quoted(approvedHash.split(":", 1).join());
    found.doubt(
      `The action's identity could not be verified, as the digest algorithm ${algorithm} is unknown. Its fields were still compared.`,
    );
    return;
  }
  for (const [which, hash] of Object.entries(hashes)) {
    if (hash === undefined) continue;
    found.expect(
      hash === approvedHash,
      `The ${which} action has the approved hash.`,
      `The ${which} action's hash is ${hash}, which is not the approved hash.`,
    );
  }
}

export function checkBinding({
  packet,
  action,
  actionHash,
  approval,
  evidence,
  provenance,
}: Reading): Binding {
  if (approval === null) return { ...notApplicable("Nothing has been approved yet."), differences: [] };
  const found = new ControlFindings();
  // As written, since a schema's output leaves out members such as `__proto__`.
  const written = isJsonObject(packet.approval) ? packet.approval.action : undefined;
  const approved = isJsonObject(written) ? written : undefined;
  const comparable = [found.has(actionHash, "action"), found.has(approved, "approval.action")].every(Boolean);
  const { listed, count } = comparable ? differences(packet.action, approved) : { listed: [], count: 0 };
  for (const { field, one, other } of listed) found.fail(`${field} is ${one}, but ${other} was approved.`);
  if (count > listed.length) found.fail(`${count - listed.length} more fields differ.`);
  if (comparable && count === 0) found.note("Every field of the two actions is the same.");

  if (found.has(approval.action_hash, "approval.action_hash"))
    compareHashes(found, approval.action_hash, {
      proposed: actionHash,
      approved: approved && hashJson(approved),
    });
  for (const { stance, scope, reviewer = "" } of evidence ?? []) {
    for (const member of stance === "supports" && scope ? beyondScope(action, scope) : [])
      found.fail(`The action's ${member} is broader than the evidence of ${quoted(reviewer)} supports.`);
  }
  if (found.clean && provenance.edited.includes("approved_action"))
    found.fail("The approved action is not the one that was signed.");
  return {
    ...found.conclude("The proposed action is the approved one, field by field and by hash."),
    differences: listed.map(({ field, one, other }) => ({ field, proposed: one, approved: other })),
  };
}
