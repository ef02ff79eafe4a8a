import type { Adapter } from "./adapter.ts";
import { sendHttp } from "./http.ts";

/** Sends a call through its upstream's adapter. */
export const send: Adapter = (outbound) => sendHttp(outbound);
