import { expect, test } from "vitest";
import { load, read } from "./support.ts";

const typeOf = (preset, ...request) => read(load(`{ preset: ${preset} }`), ...request).subjects[0].type;
const allowlist = { network_policy: { type: "allowlist", allowed_domains: ["shop.example"] } };

test.each([
  [{ type: "shell", environment: { type: "container_auto", ...allowlist } }, "delegate"],
  [{ type: "code_interpreter", container: { type: "auto", ...allowlist } }, "delegate"],
  [
    { type: "code_interpreter", container: { type: "auto", network_policy: { type: "disabled" } } },
    "generate",
  ],
  [{ type: "code_interpreter", container: { type: "auto", network_policy: null } }, "generate"],
  [{ type: "code_interpreter", container: "cntr_1" }, "generate"],
  [{ type: "shell", environment: null }, "generate"],
])("a response with the hosted tool %j is a %s", (tool, type) => {
  expect(typeOf("openai", "POST /responses", { model: "m", tools: [{ type: "function" }, tool] })).toBe(type);
});

test("an issuing card's details, which hold its number, are no plain read", () => {
  expect(typeOf("stripe", "GET /v1/issuing/cards/ic_1/details")).toBe("read_secret");
  expect(typeOf("stripe", "GET /v1/issuing/cards/ic_1")).toBe("read");
});
