export const layoutStyles = `
.shell { display: grid; grid-template: auto 1fr auto / minmax(0, 1fr); min-height: 100dvh; }
.sidebar {
  display: grid; grid-template-columns: minmax(0, 1fr) auto; align-items: center; gap: 0.25rem 0.75rem;
  padding: 0.625rem 1rem 0; background: var(--surface); border-bottom: 1px solid var(--line);
}
.skip:focus { position: fixed; top: 0.5rem; left: 0.5rem; z-index: 9; padding: 0.5rem 1rem; background: var(--surface); }
.brand { display: flex; align-items: center; gap: 0.5rem; color: inherit; font-size: 1.0625rem; font-weight: 700; text-decoration: none; }
.sidebar nav {
  grid-column: 1 / -1; display: flex; margin: 0 -1rem; padding: 0 2rem 0 0.25rem; overflow-x: auto; scrollbar-width: none;
  mask-image: linear-gradient(to left, transparent, #000 2.5rem);
}
.sidebar nav a {
  display: flex; align-items: center; gap: 0.625rem; padding: 0.625rem 0.75rem; outline-offset: -2px;
  color: var(--muted); font-weight: 500; text-decoration: none; white-space: nowrap;
}
.sidebar nav a:hover { color: var(--ink); }
.sidebar nav a[aria-current] { color: var(--accent); box-shadow: inset 0 -2px var(--accent); }
.sidebar nav .icon { display: none; }
.account {
  display: flex; align-items: center; justify-content: space-between; gap: 0.5rem; padding: 0.75rem 1rem;
  background: var(--surface); border-top: 1px solid var(--line);
}
.account a { min-width: 0; overflow: hidden; color: inherit; font-weight: 600; text-decoration: none; text-overflow: ellipsis; white-space: nowrap; }
#kill-banner { position: sticky; top: 0; z-index: 2; }
.kill-banner {
  display: flex; align-items: center; gap: 0.625rem; padding: 0.625rem 1rem;
  background: var(--danger-solid); color: #fff; text-decoration: none; outline-offset: -4px; outline-color: #fff;
}
.content { max-width: 72rem; margin: 0 auto; padding: 1.25rem 1rem 2.5rem; }
.heading { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: 0.75rem; }
.heading > :first-child { display: grid; gap: 0.375rem; min-width: 0; }
.stack { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1rem; align-content: start; }
.stack.tight { gap: 0.375rem; }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: 0.5rem; }
.columns { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1rem; align-items: start; }
.signed-out { display: grid; gap: 1.5rem; max-width: 26rem; margin: 0 auto; padding: 2rem 1rem; }
.signed-out .brand { justify-content: center; }
.signed-out .card { --pad: 1.25rem; }
@media (min-width: 900px) {
  .shell { grid-template: 1fr / 14.5rem minmax(0, 1fr); }
  .sidebar {
    position: sticky; top: 0; height: 100dvh; grid-template-columns: minmax(0, 1fr); align-content: start; gap: 1rem;
    padding: 1.25rem 0.75rem 4rem; overflow-y: auto; border-right: 1px solid var(--line); border-bottom: 0;
  }
  .sidebar .brand { padding: 0 0.625rem 0.25rem; }
  .sidebar nav { flex-direction: column; gap: 2px; margin: 0; padding: 0; mask-image: none; }
  .sidebar nav a { padding: 0.4375rem 0.75rem; border-radius: 7px; }
  .sidebar nav a[aria-current] { background: var(--info-soft); box-shadow: none; }
  .sidebar nav .icon { display: block; }
  .account { position: fixed; bottom: 0; width: calc(14.5rem - 1px); }
  .content, .kill-banner { padding-inline: 2rem; }
  .content { padding-top: 2rem; }
  .signed-out { max-width: 30rem; padding-top: 10vh; }
  .signed-out .card { --pad: 1.75rem; }
}
@media (min-width: 1100px) {
  .columns { grid-template-columns: minmax(0, 1fr) 21rem; }
}
`;
