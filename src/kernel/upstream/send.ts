import type { Adapter } from "./adapter.ts";
import { sendEmail } from "./email.ts";
import { sendFile } from "./file.ts";
import { sendHttp } from "./http.ts";

const ADAPTERS = { http: sendHttp, service: sendHttp, file: sendFile, email: sendEmail };

/** Sends a call through its upstream's adapter. */
export const send: Adapter = (outbound) => {
  const { settings } = outbound.upstream;
  return ADAPTERS[settings.protocol === "http" ? settings.adapter : "http"](outbound);
};
