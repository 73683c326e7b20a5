import type { Address } from "@solana/kit";
import { type Asset, formatAssetAmount, SOL, type VaultEvent, ZERO_ADDRESS } from "@tranchelock/client";

/** Formats an event's amount. */
type AmountFormatter = (units: bigint, mint?: Address) => string;

/** Events contain base units. The formatter prints them unscaled if `asset` is undefined or `mint` is not its mint. */
export function createAmountFormatter(asset: Asset | undefined): AmountFormatter {
  return (units, mint) => {
    if (mint === ZERO_ADDRESS) return formatAssetAmount(units, SOL);
    if (asset && (!mint || mint === asset.token?.mint)) return formatAssetAmount(units, asset);
    return `${units} base units${mint ? ` of ${mint}` : ""}`;
  };
}

export const TRUNCATED_LOG_DESCRIPTION: [string, string] = [
  "Transaction with a truncated log",
  "It may have moved funds that are not listed here.",
];

/** Returns the title of `event`, and an optional detail line. */
export function describeEvent(event: VaultEvent, formatUnits: AmountFormatter): [string, string?] {
  switch (event.name) {
    case "VaultInitialized":
      return [`Funded with ${formatUnits(event.total, event.mint)}`, `By ${event.sponsor}`];
    case "TrancheReleased":
      return [`Milestone ${event.milestoneIdx} paid: ${formatUnits(event.amount)}`];
    case "ClawedBack":
      return [`${formatUnits(event.amount)} clawed back`];
    case "SpendVaultInitialized":
      return ["Created", `By ${event.owner}`];
    case "Deposited":
      return [`${formatUnits(event.amount)} deposited`];
    case "Withdrawn":
      return [`${formatUnits(event.amount, event.mint)} withdrawn`];
    case "PolicyChanged": {
      const changes = [
        ...event.removed.map((payee) => `Removed ${payee}.`),
        ...event.added.map((payee) => `Added ${payee}.`),
      ];
      return ["Policy changed", changes.join(" ")];
    }
    case "AgentReplaced":
      return ["Agent replaced", `The new agent is ${event.agent}`];
    case "PauseChanged":
      return [event.paused ? "Paused" : "Resumed"];
    case "Paid":
      return [
        `${formatUnits(event.payment.amount)} paid${event.approved ? " with approval" : ""}`,
        `To ${event.payment.payee}`,
      ];
    case "PaymentRequested":
      return [`${formatUnits(event.payment.amount)} requested`, `For ${event.payment.payee}`];
    case "RequestRejected":
      return [`Request for ${formatUnits(event.payment.amount)} rejected`, `For ${event.payment.payee}`];
    case "VaultClosed":
    case "SpendVaultClosed":
      return ["Closed"];
  }
}
