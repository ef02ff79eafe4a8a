import { DIMENSIONS } from "../../../kernel/model/principal.ts";
import { visible } from "../../../kernel/model/text.ts";
import type { Challenge } from "./challenge.ts";
import { CONTROLS, type ControlName, type Review } from "./review.ts";

/** Keeps a packet's text from becoming a link, an image, a tag or another cell. */
function literal(text: string): string {
  return visible(text).replace(/[\\`*<|&~]|\](?=[(:[])|(?<![A-Za-z0-9])_/g, "\\$&");
}

function bullets(lines: string[]): string[] {
  return lines.length > 0 ? [lines.map((line) => `- ${literal(line)}`).join("\n")] : [];
}

function table(head: string[], rows: string[][]): string[] {
  const line = (cells: string[]): string => `| ${cells.map(literal).join(" | ")} |`;
  return rows.length > 0 ? [[head, head.map(() => "---"), ...rows].map(line).join("\n")] : [];
}

function section(title: string, blocks: string[]): string[] {
  return blocks.length > 0 ? [`## ${title}`, ...blocks] : [];
}

export function dimensionText(value: string | string[] | undefined): string {
  return value === undefined ? "undeclared" : [value].flat().join(", ") || "none";
}

function particulars({ binding, independence, evidence }: Review["controls"], name: ControlName): string[] {
  if (name === "binding") {
    const rows = binding.differences.map(({ field, proposed, approved }) => [field, proposed, approved]);
    return table(["Field", "Proposed", "Approved"], rows);
  }
  if (name === "independence") {
    const rows = independence.table.map(({ id, dimensions, stance, counted }) => [
      id,
      ...DIMENSIONS.map((dimension) => dimensionText(dimensions[dimension])),
      stance ?? "nothing",
      counted ? "yes" : "no",
    ]);
    return table(["Reviewer", ...DIMENSIONS, "Says", "Counted"], rows);
  }
  if (name !== "evidence") return [];
  const side = (word: string, items: typeof evidence.refuting): string[][] =>
    items.map(({ reviewer, statement, issued_at }) => [word, reviewer, issued_at, statement]);
  const rows = [...side("refutes", evidence.refuting), ...side("supports", evidence.supporting)];
  return [`State: ${evidence.state}`, ...table(["Stance", "Reviewer", "Issued", "Statement"], rows)];
}

function authorship({ as_of, signature: { author, problem, edited } }: Review): string {
  const changed = edited.length > 0 ? ` Changed after signing: ${edited.join(", ")}.` : "";
  return `${as_of ? `As of ${as_of}. ` : ""}${problem ?? `Signed by the key ${author}.`}${changed}`;
}

export function reviewReport(review: Review): string {
  const { controls } = review;
  const applied = CONTROLS.filter((name) => controls[name].status !== "NOT_APPLICABLE");
  const summary = CONTROLS.map((name) => [name, controls[name].status, controls[name].reason]);
  return [
    `# ${review.result}`,
    literal(review.reason),
    `This review authorizes nothing. ${literal(authorship(review))}`,
    ...section("Missing", bullets(review.problems.map(({ place, problem }) => `${place}: ${problem}`))),
    ...section("Controls", table(["Control", "Status", "Reason"], summary)),
    ...applied.flatMap((name) => [
      `### ${name}: ${controls[name].status}`,
      ...bullets(controls[name].evidence),
      ...particulars(controls, name),
    ]),
    ...section("Conditions", bullets(review.conditions)),
    ...section("Next step", [literal(review.next_step)]),
    ...section("Not proved", bullets(review.not_proved)),
  ].join("\n\n");
}

export function challengeReport({ unnoticed, challenges }: Challenge): string {
  const caught = challenges.filter(({ outcome }) => outcome === "CAUGHT").length;
  const rows = challenges.map(({ control, change, outcome, reason }) => [control, change, outcome, reason]);
  return [
    unnoticed.length > 0 ? `# UNNOTICED: ${unnoticed.join(", ")}` : "# Nothing went unnoticed",
    `${caught} of ${challenges.length} changes turned their control to FAIL. This authorizes nothing.`,
    ...table(["Control", "Change", "Outcome", "Reason"], rows),
  ].join("\n\n");
}
