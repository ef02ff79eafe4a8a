import type { Endpoint } from "../endpoint.ts";

export const pinEndpoints: Endpoint[] = [];
