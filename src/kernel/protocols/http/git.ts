import { isUtf8 } from "node:buffer";
import type { UpstreamRequest } from "../../model/action/action.ts";
import type { ExecutionStatus } from "../../model/ledger/receipt.ts";
import { isRefusal, type Refusal, refusalStatus, refuse } from "../../model/refusal.ts";
import { shorten, visible } from "../../model/text.ts";
import { decompress, type ParsedBody } from "./body.ts";
import { decodeAscii } from "./path.ts";
import { refusalError, refusalHeaders } from "./refusal-reply.ts";

const MAX_REFS = 1000;
const COMMAND = /^([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) (refs\/[^\s\p{Cc}]+)$/u;

/** The commands at the head of a push. The pack behind them is not read. */
export interface Push {
  refs: { name: string; old: string; new: string }[];
  capabilities: string[];
  options: string[];
}

export function isPush({ method, path }: Pick<UpstreamRequest, "method" | "path">): boolean {
  return method === "POST" && decodeAscii(path).endsWith("/git-receive-pack");
}

/** The pkt-lines up to the next flush, and where that ends. Null if they are malformed. */
function section(bytes: Buffer, from: number): { lines: string[]; end: number } | null {
  const lines: string[] = [];
  for (let at = from; lines.length <= MAX_REFS; ) {
    const size = bytes.toString("latin1", at, at + 4);
    if (size === "0000") return { lines, end: at + 4 };
    const end = at + Number.parseInt(size, 16);
    if (
      !/^[0-9a-f]{4}$/.test(size) ||
      end <= at + 4 ||
      end > bytes.length ||
      !isUtf8(bytes.subarray(at + 4, end))
    )
      return null;
    lines.push(bytes.toString("utf8", at + 4, end).replace(/\n$/, ""));
    at = end;
  }
  return null;
}

export function readPush({ body, bound }: UpstreamRequest, limit: number): Push | Refusal {
  const plain = decompress(body, bound["content-encoding"], limit);
  if (isRefusal(plain)) return plain;
  const bytes =
    plain instanceof Uint8Array
      ? Buffer.from(plain.buffer, plain.byteOffset, plain.byteLength)
      : Buffer.alloc(0);
  const head = section(bytes, 0);
  const lines =
    head?.lines.filter((line) => !/^shallow [0-9a-f]+$/.test(line)).map((line) => line.split("\0")) ?? [];
  const commands = lines.map(([command = ""]) => COMMAND.exec(command));
  const capabilities = lines.flatMap(([, listed = ""]) => listed.split(" ")).filter(Boolean);
  const options = head && capabilities.includes("push-options") ? section(bytes, head.end) : { lines: [] };
  if (!head || !options || commands.includes(null) || (commands.length === 0 && bytes.length > head.end))
    return refuse(
      "bad_request",
      `The push cannot be read. It may change ${MAX_REFS} refs at most, each by its full name, and may not be signed.`,
    );
  const refs = commands.map((match) => ({
    name: match?.[3] ?? "",
    old: match?.[1] ?? "",
    new: match?.[2] ?? "",
  }));
  return { refs, capabilities, options: options.lines };
}

export function pushBody(request: UpstreamRequest, limit: number): ParsedBody | Refusal {
  const push = readPush(request, limit);
  return isRefusal(push) ? push : { value: { refs: push.refs, options: push.options }, unreadable: null };
}

function packet(text: string): string {
  return (Buffer.byteLength(text) + 4).toString(16).padStart(4, "0") + text;
}

/** git shows nothing of an HTTP error to a push, so that is answered as a hook would answer: each ref is rejected. */
export function gitRefusal(refusal: Refusal, origin: string, push: Push | undefined): Response {
  const message = shorten(visible(refusalError(refusal, origin).message), 2000);
  const headers = refusalHeaders(refusal);
  const reports = push?.capabilities.some((name) => name.startsWith("report-status"));
  if (!push || !reports || refusal.refused === "outcome_unknown")
    return new Response(`${message}\n`, {
      status: refusalStatus(refusal),
      headers: { ...headers, "Content-Type": "text/plain; charset=utf-8" },
    });
  const status = [
    packet("unpack ok\n"),
    ...push.refs.map(({ name }) => packet(`ng ${name} ${refusal.refused}\n`)),
    "0000",
  ];
  const body = push.capabilities.includes("side-band-64k")
    ? [packet(`\x02${message}\n`), ...status.map((line) => packet(`\x01${line}`)), "0000"]
    : status;
  return new Response(body.join(""), {
    headers: { ...headers, "Content-Type": "application/x-git-receive-pack-result" },
  });
}

/** A push that the server turns down gets a 200 too. */
export function pushOutcome(report: string): ExecutionStatus | null {
  const [accepted, rejected] = [
    /[0-9a-f]{4}ok refs\//.test(report),
    /[0-9a-f]{4}(ng refs\/|unpack (?!ok))/.test(report),
  ];
  return rejected && !accepted ? "failed" : null;
}
