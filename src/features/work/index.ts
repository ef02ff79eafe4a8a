import type { Feature } from "../../kernel/feature.ts";
import { workControl } from "./control/records.ts";
import { workEndpoints } from "./routes/work.ts";
import { workShard } from "./shard/index.ts";

/** Checks an agent's report against its calls. */
export const workFeature: Feature = {
  shard: workShard,
  control: workControl,
  routes: workEndpoints,
  console: async () => (await import("./pages/index.ts")).workConsole,
};
