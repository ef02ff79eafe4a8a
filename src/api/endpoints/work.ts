import type { Endpoint } from "../endpoint.ts";

export const workEndpoints: Endpoint[] = [];
