// Phase 1's H(x). It is a second opinion on the gateway's, so it imports nothing from this project.
import canonicalize from "canonicalize";

/** A decimal's value, spelled one way: its significant digits, and where the point stands among them. */
function decimalValue(number: string): string {
  const [mantissa = "", power = "0"] = number.replace(/^-/, "").split(/e/i);
  const [whole = "", fraction = ""] = mantissa.split(".");
  const figures = [...(whole + fraction)];
  const first = figures.findIndex((figure) => figure !== "0");
  if (first < 0) return "0";
  const last = figures.findLastIndex((figure) => figure !== "0");
  return `${figures.slice(first, last + 1).join("")}@${whole.length - first + Number(power)}`;
}

function countMembers(json: string): number {
  const outsideStrings = json.replace(/\\./g, "").replace(/"[^"]*"/g, "");
  return outsideStrings.length - outsideStrings.replaceAll(":", "").length;
}

function canonicalText(text: string): string {
  // The library knows only doubles, so a number that must keep its digits passes through it as a marked string.
  const mark = crypto.randomUUID();
  const value = JSON.parse(text, (_key: string, member: unknown, context?: { source?: string }) => {
    if (typeof member !== "number") return member;
    const source = context?.source ?? "";
    return Number.isFinite(member) && decimalValue(String(member)) === decimalValue(source)
      ? member
      : mark + source;
  });
  const canonical = (canonicalize(value) ?? "").replace(new RegExp(`"${mark}([^"]+)"`, "g"), "$1");
  // JSON.parse keeps the last of two equal keys without a word.
  if (countMembers(canonical) !== countMembers(text)) throw new SyntaxError("A key comes twice.");
  return canonical;
}

/** Null for bytes that are not JSON with exactly one reading. */
export async function independentHash(bytes: Uint8Array): Promise<string | null> {
  let canonical: string;
  try {
    canonical = canonicalText(new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes));
  } catch {
    return null;
  }
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(canonical));
  return `sha256:${Buffer.from(digest).toString("hex")}`;
}
