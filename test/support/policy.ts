import { policyKeys } from "../../src/app/cli/policy-file.ts";
import { loadPolicy as load } from "../../src/kernel/model/policy/load.ts";

/** With every feature's keys, as the gateway loads it. */
export const loadPolicy = (text) => load(text, policyKeys);
