import { hashBytes } from "../../kernel/model/hash.ts";
import { refuse } from "../../kernel/model/refusal.ts";
import type { ConsolePart } from "../feature.ts";
import type { ConsoleRoute } from "./route.ts";
import { LOGO } from "./ui/logo.ts";

/** Revalidated on each use, so that a new release never runs with an old script. */
export function assetRoute(parts: ConsolePart[]): ConsoleRoute {
  const assets = new Map([
    ["console.css", { type: "text/css", text: parts.map(({ styles = "" }) => styles).join("") }],
    ["console.js", { type: "text/javascript", text: parts.map(({ script = "" }) => script).join("") }],
    ["logo.svg", { type: "image/svg+xml", text: LOGO }],
  ]);
  return {
    method: "get",
    path: "/assets/:name",
    async answer(_context, { request, params }) {
      const asset = assets.get(params.name ?? "");
      if (!asset) return refuse("not_found", "There is no such file.");
      const tag = `"${hashBytes(asset.text).slice(-16)}"`;
      const headers = {
        "Content-Type": `${asset.type}; charset=utf-8`,
        "Cache-Control": "no-cache",
        ETag: tag,
      };
      const isFresh = request.headers.get("if-none-match")?.includes(tag);
      return new Response(isFresh ? null : asset.text, { status: isFresh ? 304 : 200, headers });
    },
  };
}
