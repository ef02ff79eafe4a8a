/** Top-level keys of the policy. */
export const consoleKeys = {};
