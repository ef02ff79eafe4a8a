import type { Endpoint } from "../endpoint.ts";

export const reviewEndpoints: Endpoint[] = [];
