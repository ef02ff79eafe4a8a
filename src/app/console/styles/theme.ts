export const themeStyles = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f7f9, #0e1116);
  --surface: light-dark(#ffffff, #161a21);
  --sunken: light-dark(#f1f3f6, #1e232c);
  --line: light-dark(#e2e5ea, #2a303b);
  --line-strong: light-dark(#b9c0cb, #4a5364);
  --ink: light-dark(#161b24, #e8ebf0);
  --muted: light-dark(#576071, #9ea8b8);
  --accent: light-dark(#2a48c8, #96abff);
  --accent-solid: light-dark(#2f4fd8, #4262e6);
  --danger-solid: #bf2525;
  --good: light-dark(#12663a, #6fd69c);
  --good-soft: light-dark(#e4f5ea, #12291d);
  --warn: light-dark(#7d4a00, #f2c168);
  --warn-soft: light-dark(#fdf1d8, #2e2410);
  --bad: light-dark(#ab1f1f, #ff9c96);
  --bad-soft: light-dark(#fde9e8, #351819);
  --info: var(--accent);
  --info-soft: light-dark(#e9edfd, #1b2342);
  --radius: 10px;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "Liberation Mono", monospace;
}
*, ::before, ::after { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  margin: 0; background: var(--page); color: var(--ink); overflow-wrap: break-word;
  font: 0.9375rem/1.5 -apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, Helvetica, Arial, sans-serif;
  -webkit-text-size-adjust: 100%;
}
h1, h2, h3, p, dl, dd, ul, ol, pre, figure, blockquote { margin: 0; }
h1 { font-size: 1.5rem; line-height: 1.25; letter-spacing: -0.015em; }
h2 { font-size: 1rem; }
h3 { font-size: 0.875rem; }
ul, ol { padding-left: 1.25rem; }
a { color: var(--accent); text-underline-offset: 2px; }
code, pre { font: 0.8125rem/1.55 var(--mono); }
time { white-space: nowrap; font-variant-numeric: tabular-nums; }
summary { cursor: pointer; font-weight: 600; }
details[open] > summary { margin-bottom: 0.75rem; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
.muted { color: var(--muted); }
.small { font-size: 0.8125rem; }
.icon {
  flex: none; width: 18px; height: 18px; fill: none;
  stroke: currentColor; stroke-width: 1.6; stroke-linecap: round; stroke-linejoin: round;
}
.skip:not(:focus) { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
`;
