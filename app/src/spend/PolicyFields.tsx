import {
  type Asset,
  createInputError,
  formatAmount,
  getAllowlist,
  MAX_PAYEES,
  parseAddress,
  parseAmount,
  type Policy,
  type StoredSpendVault,
} from "@tranchelock/client";
import { isAddress } from "@solana/kit";

import type { Action } from "../state/action.ts";
import { ExpiryField, formatLocalTime, parseExpiry } from "../ui/ExpiryField.tsx";
import { Field } from "../ui/Field.tsx";

const CAPS = [
  { name: "perPaymentCap", label: "Per payment", hint: "The maximum payment, even with approval." },
  { name: "approvalThreshold", label: "Ask me above", hint: "Larger payments require your approval." },
  { name: "dailyCap", label: "In any 24 hours", hint: "A rolling window, with no reset at midnight." },
  { name: "weeklyCap", label: "In any 7 days", hint: "Also a rolling window." },
] as const;

export type PolicyFormValues = Record<(typeof CAPS)[number]["name"] | "agent" | "expires" | "allowlist", string>;

export const EMPTY_POLICY: PolicyFormValues = {
  agent: "",
  perPaymentCap: "",
  approvalThreshold: "",
  dailyCap: "",
  weeklyCap: "",
  expires: "",
  allowlist: "",
};

export function formatPolicy({ state, asset }: StoredSpendVault): PolicyFormValues {
  const caps = Object.fromEntries(CAPS.map(({ name }) => [name, formatAmount(state.limits[name], asset.decimals)]));
  const expires = formatLocalTime(state.limits.expiresAt);
  return { ...EMPTY_POLICY, ...caps, agent: state.agent, expires, allowlist: getAllowlist(state).join("\n") };
}

/** Parses the form. The expiry input has minute precision, so an unedited value keeps `currentExpiry` exactly. */
export function parsePolicy(text: PolicyFormValues, asset: Asset, currentExpiry?: bigint): Policy {
  const parseCap = (name: keyof PolicyFormValues) => parseAmount(name, text[name], asset.decimals);
  const isExpiryUnchanged = currentExpiry !== undefined && text.expires === formatLocalTime(currentExpiry);
  const payees = text.allowlist.split(/[\s,;"']+/).filter(Boolean);
  return {
    agent: parseAddress("agent", text.agent),
    limits: {
      perPaymentCap: parseCap("perPaymentCap"),
      approvalThreshold: parseCap("approvalThreshold"),
      dailyCap: parseCap("dailyCap"),
      weeklyCap: parseCap("weeklyCap"),
      expiresAt: isExpiryUnchanged ? currentExpiry : parseExpiry(text.expires),
    },
    allowlist: payees.map((payee, index) => {
      if (isAddress(payee)) return payee;
      throw createInputError("allowlist", `Payee ${index + 1} is not a Solana address.`);
    }),
  };
}

interface Props {
  text: PolicyFormValues;
  unit: string;
  action: Action;
  onChange: (change: Partial<PolicyFormValues>) => void;
}

export function PolicyFields({ text, unit, action, onChange }: Props) {
  const getFieldProps = (name: keyof PolicyFormValues) => ({
    value: text[name],
    onChange: (value: string) => onChange({ [name]: value }),
    error: action.getFieldError(name),
  });
  return (
    <>
      <Field
        label="Agent"
        isMonospace
        {...getFieldProps("agent")}
        hint="The address that may spend. It must differ from yours."
      />
      <div className="pair">
        {CAPS.map(({ name, label, hint }) => (
          <Field key={name} label={label} unit={unit} {...getFieldProps(name)} hint={hint} />
        ))}
      </div>
      <Field
        label="Allowed payees"
        isMonospace
        rows={4}
        {...getFieldProps("allowlist")}
        hint={`One wallet address per line, up to ${MAX_PAYEES}. Payments to other addresses are rejected.`}
      />
      <ExpiryField
        {...getFieldProps("expires")}
        days={[7n, 30n, 90n]}
        hint="After expiry, only you can withdraw the funds."
      />
    </>
  );
}
