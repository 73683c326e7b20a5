import { createInputError, formatDeadline } from "@tranchelock/client";

import { useNetwork } from "../state/queries.ts";
import { Button } from "./Button.tsx";
import { Field } from "./Field.tsx";

const SECONDS_PER_DAY = 86_400n;

/** Formats `unixTime` as a `datetime-local` input value: local time zone, minute precision. */
export function formatLocalTime(unixTime: bigint): string {
  const time = new Date(Number(unixTime) * 1000);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.getUTCFullYear() <= 9999 ? shifted.toISOString().slice(0, 16) : "";
}

function parseLocalTime(text: string): bigint | undefined {
  const milliseconds = new Date(text).getTime();
  return Number.isNaN(milliseconds) ? undefined : BigInt(Math.floor(milliseconds / 1000));
}

export function parseExpiry(text: string): bigint {
  const unixTime = parseLocalTime(text);
  if (unixTime === undefined) throw createInputError("expires", "An expiry date and time is required.");
  return unixTime;
}

interface Props {
  value: string;
  onChange: (value: string) => void;
  error?: string;
  hint: string;
  /** Preset durations in days, relative to the cluster's time. */
  days: bigint[];
}

export function ExpiryField({ days, hint, ...field }: Props) {
  const [now, unixTime] = [useNetwork().data?.now, parseLocalTime(field.value)];
  const deadlineText = now !== undefined && unixTime !== undefined ? `${formatDeadline(unixTime, now)}. ` : "";
  return (
    <Field {...field} label="Expires" type="datetime-local" hint={deadlineText + hint}>
      <div className="shortcuts">
        {days.map((count) => (
          <Button
            key={count}
            disabled={now === undefined}
            onClick={() => field.onChange(formatLocalTime((now ?? 0n) + count * SECONDS_PER_DAY))}
          >
            {`${count} days`}
          </Button>
        ))}
      </div>
    </Field>
  );
}
