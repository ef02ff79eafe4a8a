import type { Feature } from "../../kernel/feature.ts";
import { pinsControl } from "./control/index.ts";
import { pinGuard } from "./guard.ts";
import { pinKeys } from "./policy-keys.ts";
import { pinEndpoints } from "./routes.ts";

/** Holds an MCP server to its tools' accepted definitions. */
export const pinsFeature: Feature = {
  policyKeys: pinKeys,
  control: pinsControl,
  toolGuard: pinGuard,
  routes: pinEndpoints,
};
