// Each is one way to get a grant or a refusal. A run draws a few of them.
export * from "./budgets.ts";
export * from "./grants.ts";
export * from "./mcp.ts";
export * from "./oauth.ts";
export * from "./retries.ts";
export * from "./reviews.ts";
export * from "./sessions.ts";
