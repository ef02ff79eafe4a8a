import type { Eraser } from "../../app/erasure.ts";
import type { Feature } from "../../kernel/feature.ts";
import { deleteConversation } from "./conversation.ts";
import { intakeKeys } from "./policy-keys.ts";
import { intakeEndpoints } from "./routes.ts";

const erase: Eraser = async ({ env }, { intakeId }) => intakeId && deleteConversation(env.DB, intakeId);

/** From a vague goal to an exact action. */
export const intakeFeature: Feature = {
  policyKeys: intakeKeys,
  shard: () => ({ erase }),
  routes: intakeEndpoints,
};
