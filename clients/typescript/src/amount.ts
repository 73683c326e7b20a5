import { createInputError } from "./failure.ts";
import { trimWhitespace } from "./text.ts";

export const MAX_BASE_UNITS = 2n ** 64n - 1n;

export type AmountError = "Comma" | "NotDecimal" | "TooPrecise" | "TooLarge";

/** Converts the decimal string `text` to base units without rounding, or returns the reason that it is invalid. */
export function tryParseAmount(text: string, decimals: number): bigint | AmountError {
  if (text.includes(",")) return "Comma";
  const [, whole = "", fraction = ""] = /^(\d*)(?:\.(\d*))?$/.exec(trimWhitespace(text)) ?? [];
  if (whole + fraction === "") return "NotDecimal";
  if (fraction.length > decimals) return "TooPrecise";
  const units = BigInt(whole + fraction.padEnd(decimals, "0"));
  return units > MAX_BASE_UNITS ? "TooLarge" : units;
}

/** Converts the decimal string `text` to base units without rounding. Throws `InvalidInput` for `field` otherwise. */
export function parseAmount(field: string, text: string, decimals: number): bigint {
  const result = tryParseAmount(text, decimals);
  if (typeof result === "bigint") return result;
  const reasons: Record<AmountError, string> = {
    Comma: "a comma is ambiguous between a thousands and a decimal separator. Use the form 1000 or 1.5",
    NotDecimal: "expected digits with at most one decimal point, such as 1.5, and no sign, unit or exponent",
    TooPrecise: `the asset has only ${decimals} decimal places`,
    TooLarge: `the maximum is ${formatAmount(MAX_BASE_UNITS, decimals)}`,
  };
  throw createInputError(field, `Invalid amount: ${reasons[result]}.`);
}

export function formatAmount(units: bigint, decimals: number): string {
  const digits = units.toString().padStart(decimals + 1, "0");
  const pointIndex = digits.length - decimals;
  const fraction = digits.slice(pointIndex).replace(/0+$/, "");
  return digits.slice(0, pointIndex) + (fraction && `.${fraction}`);
}

export const sumAmounts = (amounts: readonly bigint[]): bigint => amounts.reduce((total, amount) => total + amount, 0n);

/** Returns `left - right`, or 0 if that is negative. */
export const saturatingSubtract = (left: bigint, right: bigint): bigint => (left > right ? left - right : 0n);
