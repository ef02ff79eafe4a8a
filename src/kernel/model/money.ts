import { formatUnits, toUnits } from "./action/amount.ts";
import { type Refusal, refuse } from "./refusal.ts";
import { quoted } from "./text.ts";

/** ISO 4217's currencies whose minor unit is not a hundredth. `Intl` rounds some, such as IDR, as cash is rounded. */
const ISO_DECIMALS = {
  0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
  3: "BHD IQD JOD KWD LYD OMR TND",
  4: "CLF UYW",
};

/** What an amount is counted in. Without a currency it is a plain number. */
export interface Denomination {
  currency?: string | null;
  /** Set where the service's minor unit is not ISO's. */
  decimals?: number;
}

function decimalsOf(currency: string, given: number | undefined): number {
  return (
    given ?? Number(Object.entries(ISO_DECIMALS).find(([, codes]) => codes.includes(currency))?.[0] ?? 2)
  );
}

/** An amount in minor units as people read it, such as `$90.00` or `¥9,000`. Exact, however large it is. */
export function formatMoney(amount: string, { currency, decimals }: Denomination): string {
  if (!currency) return amount;
  const places = decimalsOf(currency, decimals);
  const major = formatUnits(toUnits(amount) / 10n ** BigInt(places));
  const format = new Intl.NumberFormat("en", {
    style: "currency",
    currency,
    minimumFractionDigits: places,
    maximumFractionDigits: 20,
  });
  return format.format(major as Intl.StringNumericLiteral);
}

/** The minor units of a sum that a person typed, such as `250.00` or `1,250`. */
export function parseMoney(typed: string, { currency, decimals }: Denomination): string | Refusal {
  const places = currency ? decimalsOf(currency, decimals) : null;
  const [, whole = "", fraction = ""] =
    /^(\d{1,24}|[1-9]\d{0,2}(?:,\d{3}){1,7})(?:\.(\d{1,18}))?$/.exec(typed.trim()) ?? [];
  if (!whole)
    return refuse(
      "bad_request",
      `${quoted(typed)} is not an amount such as ${places === 0 ? "250" : "250.00"}.`,
    );
  if (places !== null && fraction.length > places)
    return refuse("bad_request", `${currency} has ${places} decimal places, and ${quoted(typed)} has more.`);
  return formatUnits(toUnits(`${whole.replaceAll(",", "")}.${fraction || 0}`) * 10n ** BigInt(places ?? 0));
}
