import { expect, test } from "vitest";
import { formatMoney, parseMoney } from "../../../src/kernel/model/money.ts";

test.each([
  ["9000", { currency: "USD" }, "$90.00", "90"],
  ["9000", { currency: "JPY" }, "¥9,000", "9,000"],
  ["9000", { currency: "KWD" }, "KWD\u00a09.000", "9.000"],
  ["9000", { currency: "IDR" }, "IDR\u00a090.00", "90.0"],
  ["9000", { currency: "ISK", decimals: 2 }, "ISK\u00a090.00", "90.00"],
  ["123456789012345678901", { currency: "EUR" }, "€1,234,567,890,123,456,789.01", "1234567890123456789.01"],
  ["9000", {}, "9000", " 9000 "],
])("%s in %j is shown as %s and typed as %j", (amount, denomination, shown, typed) => {
  expect([formatMoney(amount, denomination), parseMoney(typed, denomination)]).toEqual([shown, amount]);
});

test.each(["250,00", "2.505", "-1", "1e3", "", "0,250"])("%j is refused as dollars", (typed) => {
  expect(parseMoney(typed, { currency: "USD" }).refused).toBe("bad_request");
});
