import MiniSearch from "minisearch";
import type { Template } from "./template.ts";

/** How far the best match must lead the next to be taken without asking. */
const CLEAR_LEAD = 1.5;
/** A goal starts with its verb: "refund the charge" is about refunds more than about charges. */
const VERB_BOOST = 3;
const MAX_TERMS = 32;

const FILLER = new Set(
  `a an and as at be by can could for from i in is it me my need of on or our please s that the their them
   these this to us want we with would you`.split(/\s+/),
);

export interface Ranking {
  /** Best first. It holds only what matched. */
  ranked: Template[];
  leader: Template | undefined;
}

function termsOf(text: string): string[] {
  return text
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^\p{L}]+/u)
    .filter((term) => term !== "" && !FILLER.has(term));
}

export function rankTemplates(templates: Template[], words: string): Ranking {
  const index = new MiniSearch({ fields: ["name", "description", "context"], tokenize: termsOf });
  index.addAll(
    templates.map(({ upstream, operation, description, http, fields }, id) => ({
      id,
      name: operation.name.slice(upstream.name.length + 1),
      description,
      context: [
        upstream.name,
        operation.type,
        http?.route.method,
        ...(http?.route.segments.flatMap(({ literals }) => literals) ?? []),
        ...fields.map(({ name }) => name),
      ].join(" "),
    })),
  );
  // Ids and amounts are values, and their letters say nothing about the operation.
  const terms = termsOf(words.replace(/[^\s=]*[\d@][^\s=]*/g, " ")).slice(0, MAX_TERMS);
  const results = index.search(terms.join(" "), {
    boost: { name: 3, context: 0.5 },
    boostTerm: (_term, position) => (position === 0 ? VERB_BOOST : 1),
    prefix: (term) => term.length > 3,
    fuzzy: (term) => (term.length > 4 ? 0.2 : false),
  });
  const ranked = results.flatMap(({ id }) => templates[id] ?? []);
  const [best, next] = results;
  // A shared noun is not enough: "close the charge" must not become a look-up of it.
  const hasVerb = best?.queryTerms.includes(terms[0] ?? "");
  return {
    ranked,
    leader: best && hasVerb && best.score >= CLEAR_LEAD * (next?.score ?? 0) ? ranked[0] : undefined,
  };
}
