import { type Refusal, type RefusalCode, refuse } from "../../model/refusal.ts";

const RPC_CODES = {
  parse: -32700,
  invalidRequest: -32600,
  unknownMethod: -32601,
  invalidParams: -32602,
  headerMismatch: -32020,
  missingCapability: -32021,
};

/** A refusal that MCP words as an HTTP status with a JSON-RPC error, because it is the client's and not the model's to mend. */
export function protocolFault(
  kind: keyof typeof RPC_CODES,
  detail: string,
  { code = "bad_request", status }: { code?: RefusalCode; status?: number } = {},
): Refusal {
  return refuse(code, detail, { status, facts: { rpc_code: RPC_CODES[kind] } });
}
