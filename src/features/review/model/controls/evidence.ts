import * as z from "zod";
import { quoted } from "../../../../kernel/model/text.ts";
import { CLOCK_LEEWAY } from "../../../../kernel/model/time.ts";
import { ControlFindings, controlSchema, notApplicable } from "../findings.ts";
import type { CheckedStatement, Evidence } from "../statements.ts";

const testimonySchema = z.object({
  reviewer: z.string(),
  statement: z.string(),
  issued_at: z.string(),
  earlier_action: z.boolean().describe("It was given on an earlier action for the same request."),
});

export const evidenceControlSchema = controlSchema.extend({
  state: z.enum(["UNDETERMINED", "SUPPORTED_ONLY", "REFUTED_ONLY", "CONFLICTED"]),
  supporting: z.array(testimonySchema),
  refuting: z.array(testimonySchema),
});

export type EvidenceControl = z.infer<typeof evidenceControlSchema>;

export interface EvidenceFacts {
  items: CheckedStatement<Evidence>[] | undefined;
  cites: string[] | undefined;
  actionHash: string | undefined;
  requestDigest: string | undefined;
  now: number | undefined;
  /** Whether a rule asks for reviewers. */
  required: boolean;
  /** Whether the list differs from the one that was signed. */
  edited: boolean;
}

/** Why an item does not hold. What cannot be told for lack of a clock or an action is not held against it. */
function faultOf(
  item: CheckedStatement<Evidence>,
  { actionHash, requestDigest, now }: EvidenceFacts,
): string | null {
  const { authenticity, stance, issued_at, expires_at } = item;
  if (authenticity === "forged") return "is not authentic: it was altered, or never signed by its reviewer";
  if (!stance || !issued_at || !item.reviewer || !item.statement) return "is incomplete";
  const carriesOver = stance === "refutes" && item.request_digest === requestDigest;
  if (actionHash !== undefined && item.action_hash !== actionHash && !carriesOver)
    return "is about another action";
  if (now === undefined) return null;
  if (Date.parse(issued_at) > now + CLOCK_LEEWAY) return "is dated in the future";
  return expires_at !== undefined && now >= Date.parse(expires_at) ? `expired at ${expires_at}` : null;
}

export function soundItems(facts: EvidenceFacts): CheckedStatement<Evidence>[] {
  return (facts.items ?? []).filter((item) => faultOf(item, facts) === null);
}

/** Support and refutation are never weighed against each other: that is for the person who decides. */
function sidesOf(facts: EvidenceFacts): Pick<EvidenceControl, "state" | "supporting" | "refuting"> {
  const side = (wanted: Evidence["stance"]): z.infer<typeof testimonySchema>[] =>
    soundItems(facts)
      .filter(({ stance }) => stance === wanted)
      .map(({ reviewer = "", statement = "", issued_at = "", action_hash }) => ({
        reviewer,
        statement,
        issued_at,
        earlier_action: facts.actionHash !== undefined && action_hash !== facts.actionHash,
      }));
  const [supporting, refuting] = [side("supports"), side("refutes")];
  if (refuting.length > 0)
    return { state: supporting.length > 0 ? "CONFLICTED" : "REFUTED_ONLY", supporting, refuting };
  return { state: supporting.length > 0 ? "SUPPORTED_ONLY" : "UNDETERMINED", supporting, refuting };
}

export function checkEvidence(facts: EvidenceFacts): EvidenceControl {
  const { items = [], cites = [], required, edited } = facts;
  const sides = sidesOf(facts);
  const changed = edited && facts.items !== undefined;
  if (items.length === 0 && facts.cites?.length === 0 && !required && !changed)
    return { ...notApplicable("No rule asks for evidence, and none is cited."), ...sides };

  const found = new ControlFindings();
  const present = new Set(items.map(({ hash }) => hash));
  for (const hash of cites) {
    if (!present.has(hash)) found.fail(`The cited item ${quoted(hash)} has been removed or altered.`);
  }
  for (const [index, item] of items.entries()) {
    const named = `evidence[${index}]${item.reviewer === undefined ? "" : ` from ${quoted(item.reviewer)}`}`;
    const fault = faultOf(item, facts);
    if (fault) found.fail(`${named} ${fault}.`);
    else if (item.authenticity === "unknown") found.doubt(`No trusted key vouches for ${named}.`);
    else found.note(`${named} is authentic and ${item.stance} the action.`);
  }
  if (changed) found.fail("The evidence is not the list that was signed.");
  found.has(facts.cites, "assessment.cites");
  found.has(facts.actionHash, "action");
  found.has(facts.now, "now");
  if (required && items.length === 0) found.doubt("No reviewer has given evidence yet.");
  const tally = `${sides.supporting.length} supporting and ${sides.refuting.length} refuting`;
  return { ...found.conclude(`The evidence is whole and authentic: ${tally}.`), ...sides };
}
