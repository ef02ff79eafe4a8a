import type { Feature } from "../../kernel/feature.ts";
import { intakeKeys } from "./policy-keys.ts";
import { intakeEndpoints } from "./routes.ts";

/** From a vague goal to an exact action. */
export const intakeFeature: Feature = { policyKeys: intakeKeys, routes: intakeEndpoints };
