import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";

export const pinKeys: PolicyKeys = { shape: {}, enforces: ["pin"] };
