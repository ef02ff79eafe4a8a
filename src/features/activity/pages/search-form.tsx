import * as z from "zod";
import { href } from "../../../app/console/paths.ts";
import { Field } from "../../../app/console/ui/components.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { OUTCOMES } from "../model/outcome.ts";
import { momentOf, type ReceiptFilters, receiptFilters } from "../model/search.ts";
import { OUTCOME_LOOKS } from "./outcome.tsx";

/** A browser's time field has no zone and may leave out the seconds. Its label says UTC. */
function inUtc(value: unknown): unknown {
  const [, minute, seconds = ":00"] = /^(.+T\d\d:\d\d)(:[\d.]+)?$/.exec(String(value)) ?? [];
  return minute ? `${minute}${seconds}Z` : value;
}

export const formFilters = {
  ...receiptFilters,
  since: z.preprocess(inUtc, receiptFilters.since).optional(),
  until: z.preprocess(inUtc, receiptFilters.until).optional(),
};

export function SearchForm({ filters, now }: { filters: ReceiptFilters; now: number }): Markup {
  const time = (text?: string): string | undefined => text && timestamp(momentOf(text, now)).slice(0, 19);
  const verbatim = { autocapitalize: "none", autocomplete: "off", spellcheck: false } as const;
  return (
    <search>
      <form class="stack" action={href("/activity")}>
        <div class="fields receipt-filters">
          <Field label="Agent or person">
            <input name="agent" value={filters.agent} {...verbatim} />
          </Field>
          <Field label="Operation">
            <input name="operation" value={filters.operation} placeholder="A name, or pay.*" {...verbatim} />
          </Field>
          <Field label="Target">
            <input name="target" value={filters.target} {...verbatim} />
          </Field>
          <Field label="Outcome">
            <select name="outcome">
              <option value="">Any</option>
              {OUTCOMES.map((outcome) => (
                <option value={outcome} selected={outcome === filters.outcome}>
                  {OUTCOME_LOOKS[outcome].label}
                </option>
              ))}
            </select>
          </Field>
          <Field label="From (UTC)">
            <input type="datetime-local" step={1} name="since" value={time(filters.since)} />
          </Field>
          <Field label="Before (UTC)">
            <input type="datetime-local" step={1} name="until" value={time(filters.until)} />
          </Field>
          <Field label="Receipt or action id">
            <input name="action" value={filters.action} {...verbatim} />
          </Field>
        </div>
        <div class="row">
          <button class="button primary" type="submit">
            Search
          </button>
          {Object.keys(filters).length > 0 && <a href={href("/activity")}>Clear</a>}
        </div>
      </form>
    </search>
  );
}

export const searchFormStyles = `
.fields.receipt-filters { grid-template-columns: repeat(2, minmax(0, 1fr)); }
@media (max-width: 500px) { .receipt-filters .field:has([type="datetime-local"], [name="action"]) { grid-column: 1 / -1; } }
@media (min-width: 700px) { .fields.receipt-filters { grid-template-columns: repeat(4, minmax(0, 1fr)); } }
`;
