import type { Feature } from "../../kernel/feature.ts";
import { archiveControl } from "./control.ts";
import { archiveEndpoints } from "./routes.ts";
import { archiveShard } from "./shard/index.ts";

/** Archiving to R2, retention and erasure. */
export const archiveFeature: Feature = {
  shard: archiveShard,
  control: archiveControl,
  routes: archiveEndpoints,
};
