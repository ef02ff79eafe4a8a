import type * as z from "zod";
import type { FoundAction } from "../kernel/actions/find.ts";
import type { CallerContext } from "../kernel/context.ts";
import type { Endpoint } from "./api/endpoint.ts";

/** Further members of an action's record in the API. */
export interface ActionMembers {
  shape: z.ZodRawShape;
  read(context: CallerContext, found: FoundAction): Promise<object>;
}

// The points at which a feature reaches the Worker's shells.
declare module "../kernel/feature.ts" {
  interface Feature {
    routes?: Endpoint[];
    actionMembers?: ActionMembers;
  }
}
