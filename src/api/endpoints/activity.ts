import type { Endpoint } from "../endpoint.ts";

export const activityEndpoints: Endpoint[] = [];
