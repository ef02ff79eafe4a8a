export const componentStyles = `
.text { overflow-wrap: anywhere; white-space: pre-wrap; }
.subjects { display: grid; }
.prose { display: block; overflow: clip; }
.invisible { padding: 0 2px; border-radius: 3px; background: var(--warn-soft); color: var(--warn); font: 0.75rem var(--mono); outline: 1px dashed; }
.code-block { padding: 0.75rem; border-radius: 7px; background: var(--sunken); }
.good { --tone: var(--good); --tone-soft: var(--good-soft); }
.warn { --tone: var(--warn); --tone-soft: var(--warn-soft); }
.bad { --tone: var(--bad); --tone-soft: var(--bad-soft); }
.info { --tone: var(--info); --tone-soft: var(--info-soft); }
.plain { --tone: var(--muted); --tone-soft: var(--sunken); }
.badge {
  display: inline-block; max-width: 100%; padding: 0.125rem 0.5rem; border-radius: 0.75rem; overflow: hidden;
  background: var(--tone-soft); color: var(--tone); font-size: 0.75rem; font-weight: 600;
  text-overflow: ellipsis; vertical-align: middle; white-space: nowrap;
}
.notice { padding: 0.75rem 1rem; border-radius: 8px; background: var(--tone-soft); color: var(--tone); }
.notice a { color: inherit; }
.card { --pad: 1rem; padding: var(--pad); border: 1px solid var(--line); border-radius: var(--radius); background: var(--surface); }
.card-title { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: 0.5rem; }
.empty { padding: 1.5rem 1rem; color: var(--muted); text-align: center; }
.card > .card-title + .empty { padding: 0; text-align: left; }
.facts { container-type: inline-size; }
.facts > div { display: grid; grid-template-columns: minmax(0, 2fr) minmax(0, 4fr); gap: 0.75rem; align-items: baseline; padding: 0.4375rem 0; }
.facts > div + div { border-top: 1px solid var(--line); }
.facts dd { overflow-wrap: anywhere; }
.facts dt { color: var(--muted); font-size: 0.875rem; }
@container (min-width: 34rem) { .facts > div { grid-template-columns: 11rem minmax(0, 1fr); } }
.stats { display: grid; grid-template-columns: repeat(auto-fit, minmax(6rem, 1fr)); gap: 0.75rem; }
.stats > div { display: grid; align-content: space-between; padding: 0.75rem; border: 1px solid var(--line); border-radius: var(--radius); background: var(--surface); }
.stats dt { color: var(--muted); font-size: 0.8125rem; }
.stats dd { font-size: 1.5rem; font-weight: 650; font-variant-numeric: tabular-nums; }
.tabs { display: flex; gap: 2px; width: fit-content; max-width: 100%; padding: 3px; overflow-x: auto; border-radius: 9px; background: var(--line); }
.tabs a { padding: 0.375rem 0.75rem; border-radius: 7px; color: var(--ink); font-size: 0.875rem; text-decoration: none; white-space: nowrap; outline-offset: -2px; }
.tabs a[aria-current] { background: var(--surface); font-weight: 600; }
.next-page { text-align: center; }
.table { container-type: inline-size; }
.card > .table { margin-inline: calc(-1 * var(--pad)); }
.card > .table:first-child { margin-top: calc(-1 * var(--pad)); }
.card > .table:last-child { margin-bottom: calc(-1 * var(--pad)); }
table { width: 100%; border-collapse: collapse; font-size: 0.875rem; }
th, td { padding: 0.625rem 0.5rem; text-align: left; }
th:first-child, td:first-child { padding-left: var(--pad, 1rem); }
th:last-child, td:last-child { padding-right: var(--pad, 1rem); }
th { color: var(--muted); font-size: 0.75rem; font-weight: 600; white-space: nowrap; }
tbody tr { border-top: 1px solid var(--line); }
td a:not(.button) { font-weight: 500; text-decoration: none; }
td a:not(.button):hover { text-decoration: underline; }
/* A column of prose would otherwise squeeze the ids beside it until they break. */
@container (min-width: 58rem) { td .whole { display: block; width: max-content; max-width: 17rem; } }
/* A brief table has few and short enough columns to stay a table. */
@container (max-width: 36rem) {
  .table:not(.brief) thead { display: none; }
  .table:not(.brief) tr { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.25rem; padding: 0.75rem var(--pad, 1rem); }
  .card > .table:first-child tr:first-child { border-top: 0; }
  .table:not(.brief) tr td { padding: 0; }
  .table:not(.brief) td + td { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); gap: 0.5rem; align-items: baseline; }
  .table:not(.brief) td + td::before { content: attr(data-label); color: var(--muted); font-size: 0.8125rem; }
  .table:not(.brief) td:has(> div:empty) { display: none; }
  .table:not(.brief) td:first-child { font-size: 0.9375rem; font-weight: 600; }
}
@media (min-width: 900px) { .card { --pad: 1.25rem; } }
`;
