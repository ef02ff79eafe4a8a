import { type Document, isCollection, isNode, isSeq, parse, parseDocument, stringify, YAMLSeq } from "yaml";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import type { Suggestion } from "./suggestions.ts";

type Place = (string | number)[];

/**
 * Whether an edit at the place would reach that place and no other. It would not through an alias or
 * a merge key, nor inside an anchor that something else repeats.
 */
function isOwn(document: Document, values: Document, place: Place): boolean {
  return place.every((_, depth) => {
    const part = place.slice(0, depth + 1);
    const node = document.getIn(part, true);
    return isNode(node) ? isCollection(node) && !node.anchor : !values.hasIn(part);
  });
}

function placesOf(policy: Policy, { declares, narrows }: Suggestion): { operations?: Place; rule?: Place } {
  return {
    operations: declares && ["upstreams", declares.upstream, "operations"],
    rule: narrows && ["rules", policy.rules.findIndex(({ id }) => id === narrows.id)],
  };
}

/** The policy as it was written, or with its anchors written out where they stand in the way of an edit. */
function editable(text: string, places: Place[]): Document {
  const document: Document = parseDocument(text, { merge: true, intAsBigInt: true });
  const values = document.clone();
  values.contents = values.createNode(document.toJS({ maxAliasCount: -1 }), { aliasDuplicateObjects: false });
  return places.every((place) => isOwn(document, values, place)) ? document : values;
}

/** The printer spaces brackets and comments its own way, which would bury the edits in the diff. */
function spacedAsWritten(draft: string, text: string): string {
  const squeezed = (line: string): string => line.replace(/(?<=\S)\s+/g, "");
  const meaning = (yaml: string): string =>
    stringify(parse(yaml, { merge: true, maxAliasCount: -1, intAsBigInt: true }));
  const written = new Map(text.split(/\r?\n/).map((line) => [squeezed(line), line]));
  const restored = draft
    .split("\n")
    .map((line) => written.get(squeezed(line)) ?? line)
    .join("\n");
  // Two lines can differ in nothing but the spaces inside a value.
  return meaning(restored) === meaning(draft) ? restored : draft;
}

/** The policy's text with the suggestions in it, each under a comment that gives its grounds. */
export function draftFromSuggestions(text: string, policy: Policy, suggestions: Suggestion[]): string {
  const places = suggestions.flatMap((suggestion) => Object.values(placesOf(policy, suggestion)));
  const document = editable(text, [["rules"], ...places.filter((place) => place !== undefined)]);
  const written = document.get("rules", true);
  const rules = isSeq(written) ? written : new YAMLSeq();
  rules.flow = false;
  document.set("rules", rules);
  for (const suggestion of suggestions) {
    const { why, rule, declares, narrows, allowed_by } = suggestion;
    const place = placesOf(policy, suggestion);
    if (declares && place.operations) {
      const { name, match, type } = declares;
      document.setIn([...place.operations, name], document.createNode({ match, type }, { flow: true }));
    }
    if (narrows && place.rule) document.setIn([...place.rule, "when"], document.createNode(narrows.when));
    const narrowed = place.rule && document.getIn(place.rule, true);
    if (allowed_by && isNode(narrowed)) {
      const grounds = ` Suggested. ${why} The exception leaves the routine ones to "${allowed_by}".`;
      narrowed.commentBefore = [narrowed.commentBefore, grounds].filter(Boolean).join("\n");
      continue;
    }
    const node = document.createNode(rule);
    for (const { value } of node.items) if (isSeq(value)) value.flow = true;
    node.commentBefore = ` Suggested. ${why}`;
    rules.add(node);
  }
  return spacedAsWritten(document.toString({ lineWidth: 0 }), text);
}
