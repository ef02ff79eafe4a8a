import type { Endpoint } from "../endpoint.ts";

export const enrolmentEndpoints: Endpoint[] = [];
