import type { ReactNode } from "react";

/** Renders `text` with its addresses and hashes in a monospace font, unabbreviated. */
export function TextWithAddresses({ text }: { text: string }) {
  return text
    .split(/\b([0-9A-Za-z]{32,88})\b/)
    .map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

export function FactList({ facts, stacked }: { facts: readonly (readonly [string, ReactNode])[]; stacked?: boolean }) {
  return (
    <dl className={stacked ? "facts stacked" : "facts"}>
      {facts.map(([label, value], index) => (
        <div key={index}>
          <dt>{label}</dt>
          <dd>{typeof value === "string" ? <TextWithAddresses text={value} /> : value}</dd>
        </div>
      ))}
    </dl>
  );
}
