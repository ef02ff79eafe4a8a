import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";
import { pinNotes } from "./declared.ts";

export const pinKeys: PolicyKeys = { shape: {}, enforces: ["pin"], changeNotes: pinNotes };
