import type { Endpoint } from "../endpoint.ts";

export const intakeEndpoints: Endpoint[] = [];
