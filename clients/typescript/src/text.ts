import { type Address, isAddress } from "@solana/kit";

import { createInputError } from "./failure.ts";

const ESCAPED_CHARACTERS =
  /(?![ \uff9e\uff9f])[\p{C}\p{White_Space}\p{Grapheme_Extend}\p{Default_Ignorable_Code_Point}]/gu;
const SHORT_ESCAPES: Partial<Record<string, string>> = { "\0": "\\0", "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** Trims Unicode `White_Space`, like Rust's `str::trim`. `String.prototype.trim` differs for U+0085 and U+FEFF. */
export const trimWhitespace = (text: string): string => text.replace(/^\p{White_Space}+|\p{White_Space}+$/gu, "");

/** Parses a base58 address. The error message never includes `text`, which could be a base58 secret key. */
export function parseAddress(field: string, text: string): Address {
  const trimmed = trimWhitespace(text);
  if (isAddress(trimmed)) return trimmed;
  if (!trimmed) throw createInputError(field, "An address is required.");
  throw createInputError(field, "Invalid Solana address: expected 32 to 44 base58 characters.");
}

/**
 * Escapes the control, invisible, bidirectional and combining characters in untrusted `text`, so that it cannot hide or
 * reorder adjacent text. The output equals Rust's `char::escape_debug`, except that quotes and backslashes are kept.
 */
export function escapeText(text: string): string {
  return text.replace(
    ESCAPED_CHARACTERS,
    (character) => SHORT_ESCAPES[character] ?? `\\u{${(character.codePointAt(0) ?? 0).toString(16)}}`,
  );
}

/** Formats `unixTime` in the local time zone, including the zone's name. */
export function formatTime(unixTime: bigint): string {
  const time = new Date(Number(unixTime) * 1000);
  if (Number.isNaN(time.getTime())) return `${unixTime} (Unix time)`;
  const date = { year: "numeric", month: "short", day: "numeric" } as const;
  return time.toLocaleString("en-GB", { ...date, hour: "2-digit", minute: "2-digit", timeZoneName: "short" });
}

/** Formats the absolute value of `seconds` in its two largest units, such as `13d 23h`. */
export function formatDuration(seconds: bigint): string {
  const magnitude = seconds < 0n ? -seconds : seconds;
  if (magnitude >= 86_400n) return `${magnitude / 86_400n}d ${(magnitude % 86_400n) / 3_600n}h`;
  if (magnitude >= 3_600n) return `${magnitude / 3_600n}h ${(magnitude % 3_600n) / 60n}m`;
  return `${magnitude / 60n}m ${magnitude % 60n}s`;
}

export function formatDeadline(unixTime: bigint, now: bigint): string {
  const distance = formatDuration(unixTime - now);
  return `${formatTime(unixTime)} (${unixTime >= now ? `in ${distance}` : `${distance} ago`})`;
}
