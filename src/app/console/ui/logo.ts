export const LOGO = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="8" fill="#2f4fd8"/>
<g fill="none" stroke="#fff" stroke-width="2.6" stroke-linecap="round" stroke-linejoin="round">
<path d="m9.5 14.5 4.5 4.5 8.5-10"/><path d="M9 24h14" opacity=".65"/></g></svg>`;
