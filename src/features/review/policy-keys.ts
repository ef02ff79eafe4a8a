import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";

export const reviewKeys: PolicyKeys = { shape: {}, enforces: ["reviewers", "monitor"] };
