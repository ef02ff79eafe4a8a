export const formStyles = `
.button {
  display: inline-flex; align-items: center; justify-content: center; gap: 0.4375rem; min-height: 2.5rem; padding: 0 1rem;
  border: 1px solid var(--line-strong); border-radius: 8px; background: var(--surface); color: var(--ink);
  font: inherit; font-size: 0.875rem; font-weight: 600; text-decoration: none; white-space: nowrap; cursor: pointer;
}
.button:hover { filter: brightness(0.95); }
.button:disabled, [aria-busy] .button, [data-sent] .button, .gone { opacity: 0.55; cursor: default; }
.button.small { min-height: 2rem; padding: 0 0.625rem; font-size: 0.8125rem; }
.button.primary { border-color: transparent; background: var(--accent-solid); color: #fff; }
.button.danger { border-color: transparent; background: var(--danger-solid); color: #fff; }
.button.danger-outline { border-color: color-mix(in srgb, var(--bad) 45%, transparent); color: var(--bad); }
.field { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.25rem; align-content: start; }
.field > span, legend { padding: 0; font-size: 0.8125rem; font-weight: 600; }
.fields { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: 0.75rem; }
fieldset { min-width: 0; margin: 0; padding: 0; border: 0; }
input:not([type="checkbox"], [type="radio"]), select, textarea {
  width: 100%; min-width: 0; min-height: 2.5rem; padding: 0.4375rem 0.625rem;
  border: 1px solid var(--line-strong); border-radius: 8px; background: var(--surface); color: inherit; font: inherit;
}
.field-error { color: var(--bad); font-weight: 600; }
.field [aria-invalid]:is(input, select, textarea):not(.choice *) { border-color: var(--bad); }
textarea { resize: vertical; }
::placeholder { color: var(--muted); }
[type="checkbox"], [type="radio"] { flex: none; width: 1.125rem; height: 1.125rem; margin: 0; accent-color: var(--accent-solid); }
.choice { display: flex; align-items: center; gap: 0.5rem; min-height: 2rem; cursor: pointer; }
@media (pointer: coarse) {
  /* Below 16 px, iOS zooms in on a field. */
  input:not([type="checkbox"], [type="radio"]), select, textarea { font-size: 1rem; }
  .button { min-height: 2.75rem; }
}
`;
