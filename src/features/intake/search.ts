import MiniSearch, { type SearchResult } from "minisearch";
import type { Template } from "./template.ts";

/** How far the best match must lead the next to be taken without asking. */
const CLEAR_LEAD = 1.5;
/** A goal starts with its verb: "refund the charge" is about refunds more than about charges. */
const VERB_BOOST = 3;
const MAX_TERMS = 32;

const FILLER = new Set(
  `a an and as at be by can could d for from i in is it like me my need of on or our please s that the their them
   these this to us want we with would you`.split(/\s+/),
);

export interface Ranking {
  /** Best first. It holds only what matched. */
  ranked: Template[];
  leader: Template | undefined;
}

interface Match {
  template: Template;
  score: number;
  /** The goal's verb and the operation's whole name, or its description, agree. A shared noun is not enough. */
  isSure: boolean;
}

function termsOf(text: string): string[] {
  return text
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^\p{L}]+/u)
    .filter((term) => term !== "" && !FILLER.has(term));
}

function nameOf({ upstream, operation }: Template): string {
  return operation.name.slice(upstream.name.length + 1);
}

function indexOf(templates: Template[]): MiniSearch {
  const index = new MiniSearch({ fields: ["name", "description", "context"], tokenize: termsOf });
  index.addAll(
    templates.map((template, id) => {
      const { upstream, operation, description, http, fields } = template;
      const route = [http?.route.method, ...(http?.route.segments.flatMap(({ literals }) => literals) ?? [])];
      const context = [upstream.name, operation.type, ...route, ...fields.map(({ name }) => name)].join(" ");
      return { id, name: nameOf(template), description, context };
    }),
  );
  return index;
}

function matchOf(template: Template, { score, match, queryTerms }: SearchResult, verb: string): Match {
  const unsaid = termsOf(nameOf(template)).filter((term) => !Object.hasOwn(match, term));
  const isDescribed = termsOf(template.description).includes(verb);
  // "Refund" is nearer to refunds.create than to refunds.cancel.
  const distance = isDescribed ? 0 : unsaid.filter((term) => term !== "create").length;
  return {
    template,
    score: score / (1 + distance),
    isSure: isDescribed || (unsaid.length === 0 && queryTerms.includes(verb)),
  };
}

export function rankTemplates(templates: Template[], words: string): Ranking {
  // Ids and amounts are values, and their letters say nothing about the operation.
  const terms = termsOf(
    words
      .split(/[\s=]+/)
      .filter((word) => !/[\d@]/.test(word))
      .join(" "),
  ).slice(0, MAX_TERMS);
  const results = indexOf(templates).search(terms.join(" "), {
    boost: { name: 3, context: 0.5 },
    boostTerm: (_term, position) => (position === 0 ? VERB_BOOST : 1),
    prefix: (term) => term.length > 3,
    fuzzy: (term) => (term.length > 4 ? 0.2 : false),
  });
  const matches = results
    .flatMap((result) => {
      const template = templates[result.id];
      return template ? [matchOf(template, result, terms[0] ?? "")] : [];
    })
    .sort((a, b) => b.score - a.score);
  const [best, next] = matches;
  const leads = best?.isSure && best.score >= CLEAR_LEAD * (next?.score ?? 0);
  return { ranked: matches.map(({ template }) => template), leader: leads ? best.template : undefined };
}
