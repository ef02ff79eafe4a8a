export const approvalStyles = `
.dotted { display: flex; flex-wrap: wrap; }
.dotted > :not(:last-child)::after { content: " · "; white-space: pre; }
.action-list { padding: 0; overflow: clip; }
.action-list ul { padding: 0; list-style: none; }
.batch-bar {
  display: flex; align-items: center; justify-content: space-between; padding: 0.5rem 1rem;
  border-bottom: 1px solid var(--line); font-size: 0.875rem;
}
.batch-bar .choice { gap: 0.875rem; }
.action-row { display: flex; }
.action-row + .action-row { border-top: 1px solid var(--line); }
.action-row:hover, .action-row:has(:checked) { background: var(--page); }
.action-row .pick { display: flex; padding: 1rem 0.875rem 1rem 1rem; cursor: pointer; }
.action-row > a { display: grid; flex: 1; gap: 0.5rem; min-width: 0; padding: 0.875rem 1rem; color: inherit; text-decoration: none; outline-offset: -2px; }
.action-row .pick + a { padding-left: 0; }
.action-row b { color: var(--ink); }
.action-row .tight { gap: 0.125rem; }
.request-line { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 1rem; }
.parameters { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.5rem; }
.parameters:empty, #decide:empty, #refutations:empty, #panels:empty { display: none; }
.parameters .facts + .facts { margin-top: -0.5rem; border-top: 1px solid var(--line); }
.parameters .facts > div { grid-template-columns: minmax(0, min(11rem, 50%)) minmax(0, 1fr); }
.parameters dt { font: 0.8125rem var(--mono); }
.parameters .literal { color: var(--accent); overflow-wrap: anywhere; }
.parameters .string .prose::before, .parameters .string .prose::after { content: '"'; color: var(--muted); }
.claim { padding: 0.75rem 1rem; border: 1px dashed var(--line-strong); border-radius: 8px; }
.checked { padding: 0.75rem 1rem; border: 1px solid var(--good); border-radius: 8px; }
.checked .parameters { gap: 0; }
@container (max-width: 22rem) { .checked .parameters .facts > div { grid-template-columns: minmax(0, 1fr); gap: 0; } }
.risk-parts .stats { grid-template-columns: repeat(4, minmax(0, 1fr)); gap: 0.5rem; }
.risk-parts .stats > div { padding: 0.5rem 0.625rem; border: 0; background: var(--sunken); }
.risk-parts dd { font-size: 1.125rem; }
.timeline { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.75rem; padding: 0; list-style: none; }
.timeline li { position: relative; padding-left: 1.25rem; }
.timeline li::before {
  content: ""; position: absolute; top: 0.4rem; left: 0; width: 0.625rem; height: 0.625rem;
  border: 2px solid var(--muted); border-radius: 50%; background: var(--muted);
}
.timeline .open::before { background: none; }
#decision { scroll-margin-top: 4.5rem; }
/* Each has its own column, so that neither takes the other's place when a refresh adds or removes one. */
.votes { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0.5rem; }
.votes .button { min-width: 6rem; white-space: normal; }
.votes [value="deny"] { grid-column: 2; }
.standing:not(:has(:checked)) .limits { display: none; }
.standing .fields { grid-template-columns: repeat(3, minmax(0, 1fr)); gap: 0.5rem; }
.standing small { font-size: 0.6875rem; }
@media (min-width: 700px) {
  .action-row > a { grid-template-columns: minmax(0, 1fr) auto; align-items: center; }
  .action-row .when { min-width: 6rem; text-align: right; }
}
@media (min-width: 1100px) { .to-decision { display: none; } }
@media (min-width: 1100px) and (min-height: 760px) { .approval > .aside { position: sticky; top: 3.5rem; } }
`;
