import { type Document, isCollection, isSeq, parseDocument, YAMLSeq } from "yaml";
import type { Policy } from "../policy/policy.ts";
import type { Suggestion } from "./suggestions.ts";

type Place = (string | number)[];

/** Makes a place editable: what an alias or a merge key put there is written out. */
function writeOut(document: Document, place: Place): void {
  for (let depth = 1; depth <= place.length; depth++) {
    const part = place.slice(0, depth);
    if (isCollection(document.getIn(part, true))) continue;
    const value = part.reduce((parent, key) => parent?.[key], document.toJS({ maxAliasCount: -1 }));
    document.setIn(part, document.createNode(value ?? {}, { aliasDuplicateObjects: false }));
  }
}

function rulesIn(document: Document, policy: Policy): YAMLSeq {
  if (policy.rules.length > 0) writeOut(document, ["rules"]);
  const written = document.get("rules", true);
  const rules = isSeq(written) ? written : new YAMLSeq();
  rules.flow = false;
  document.set("rules", rules);
  return rules;
}

/** The policy's text with the suggestions in it, each under a comment that gives its grounds. */
export function draftPolicy(text: string, policy: Policy, suggestions: Suggestion[]): string {
  const document: Document = parseDocument(text, { merge: true, intAsBigInt: true });
  const rules = rulesIn(document, policy);
  for (const { why, rule, declares, narrows } of suggestions) {
    if (declares) {
      const { upstream, name, ...operation } = declares;
      const place = ["upstreams", upstream, "operations"];
      writeOut(document, place);
      document.setIn([...place, name], document.createNode(operation, { flow: true }));
    }
    if (narrows) {
      const place = ["rules", policy.rules.findIndex(({ id }) => id === narrows.id)];
      writeOut(document, place);
      document.setIn([...place, "when"], document.createNode(narrows.when));
    }
    const node = document.createNode(rule);
    for (const { value } of node.items) if (isSeq(value)) value.flow = true;
    node.commentBefore = ` Suggested. ${why}`;
    rules.add(node);
  }
  return document.toString({ lineWidth: 0 });
}
