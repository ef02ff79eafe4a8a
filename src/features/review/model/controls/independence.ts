import * as z from "zod";
import { correlation, independentSet, undeclaredDimensions } from "../../../../kernel/model/independence.ts";
import { DIMENSIONS, type Dimensions } from "../../../../kernel/model/principal.ts";
import { quoted } from "../../../../kernel/model/text.ts";
import { ControlFindings, controlSchema, notApplicable } from "../findings.ts";
import type { CheckedStatement, Evidence } from "../statements.ts";

export const independenceSchema = controlSchema.extend({
  independent: z.int().describe("How many independent reviewers support the action."),
  table: z.array(
    z.object({
      id: z.string(),
      dimensions: z.partialRecord(z.enum(DIMENSIONS), z.union([z.string(), z.array(z.string())])),
      stance: z.enum(["supports", "refutes"]).nullable(),
      counted: z.boolean(),
    }),
  ),
});

export type IndependenceControl = z.infer<typeof independenceSchema>;

export interface IndependenceFacts {
  required: number | undefined;
  reviewers: (Dimensions & { id?: string; kid?: string })[] | undefined;
  /** The evidence that holds. */
  items: CheckedStatement<Evidence>[];
  /** Whether a trusted key stands behind the declared dimensions. */
  vouched: boolean;
  edited: boolean;
}

/** A reviewer's latest word. Of two at one moment, the refutation stands. */
function stanceOf(own: CheckedStatement<Evidence>[]): Evidence["stance"] | null {
  const latest = (wanted: Evidence["stance"]): number =>
    Math.max(
      ...own.flatMap(({ stance, issued_at = "" }) => (stance === wanted ? Date.parse(issued_at) : [])),
    );
  if (own.length === 0) return null;
  return latest("supports") > latest("refutes") ? "supports" : "refutes";
}

function explain(found: ControlFindings, table: IndependenceControl["table"]): void {
  for (const { id, dimensions, stance, counted } of table) {
    if (counted || stance !== "supports") continue;
    const undeclared = undeclaredDimensions(dimensions);
    const twin = table.find((other) => other.counted && correlation(dimensions, other.dimensions).length > 0);
    if (undeclared.length > 0)
      found.note(`${quoted(id)} does not count: it declares no ${undeclared.join(", ")}.`);
    else if (twin) {
      const shared = correlation(dimensions, twin.dimensions).join(", ");
      found.note(`${quoted(id)} and ${quoted(twin.id)} count as one: they share ${shared}.`);
    } else found.note(`${quoted(id)} does not count: it shares its id or key with another reviewer.`);
  }
}

export function checkIndependence(facts: IndependenceFacts): IndependenceControl {
  const { required, reviewers = [], items } = facts;
  if (required === 0 && reviewers.length === 0)
    return { ...notApplicable("No rule asks for reviewers."), independent: 0, table: [] };

  const rows = reviewers.map(({ id = "", kid, ...declared }, index) => {
    const dimensions: Dimensions = Object.fromEntries(DIMENSIONS.map((name) => [name, declared[name]]));
    const stance = stanceOf(items.filter((item) => item.reviewer === id && item.kid === kid));
    const isFirst = reviewers.findIndex((other) => other.id === id || other.kid === kid) === index;
    return { id, dimensions, stance, isFirst };
  });
  const counted = independentSet(rows.filter(({ stance, isFirst }) => stance === "supports" && isFirst));
  const table = rows.map((row) => {
    const { id, dimensions, stance } = row;
    return { id, dimensions, stance, counted: counted.includes(row) };
  });

  const found = new ControlFindings();
  const tally = `Independent reviewers in support: ${counted.length}. The policy asks for ${required}.`;
  if (found.has(required, "assessment.reviewers") && counted.length < required) found.fail(tally);
  if (facts.edited) found.fail("The reviewers are not the ones that were signed.");
  else if (!facts.vouched) found.doubt("No trusted key vouches for the reviewers' dimensions.");
  explain(found, table);
  return { ...found.conclude(tally), independent: counted.length, table };
}
