// Splits a spend vault's creation or policy change into steps that each fit one transaction.
import { splitIntoChunks } from "../collections.ts";

/** The most payees that fit in a transaction with the other instructions: at creation, and in a policy change. */
const PAYEES_AT_CREATION = 12;
const PAYEES_PER_CHANGE = 24;

/** The content of one `set_policy` transaction. */
export interface PolicyStep<Payee> {
  /** Whether this step sets the new limits and, if it differs, the new agent. True for exactly one step of a change. */
  setsLimits: boolean;
  remove: Payee[];
  add: Payee[];
}

function splitAdditions<Payee>(payees: readonly Payee[]): PolicyStep<Payee>[] {
  return splitIntoChunks(payees, PAYEES_PER_CHANGE).map((add) => ({ setsLimits: false, remove: [], add }));
}

/** Returns the payees for `initialize_spend_vault`, and the steps that add the rest. Duplicates are removed. */
export function splitInitialAllowlist<Payee>(allowlist: readonly Payee[]): {
  initial: Payee[];
  steps: PolicyStep<Payee>[];
} {
  const payees = [...new Set(allowlist)];
  return { initial: payees.slice(0, PAYEES_AT_CREATION), steps: splitAdditions(payees.slice(PAYEES_AT_CREATION)) };
}

/**
 * Returns the steps from `currentAllowlist` to `newAllowlist`. A change that needs several transactions removes payees
 * first, then sets the limits and agent, then adds payees, so every intermediate state is a subset of one policy.
 */
export function splitPolicyChange<Payee>(
  currentAllowlist: readonly Payee[],
  newAllowlist: readonly Payee[],
): PolicyStep<Payee>[] {
  const remove = currentAllowlist.filter((payee) => !newAllowlist.includes(payee));
  const add = [...new Set(newAllowlist)].filter((payee) => !currentAllowlist.includes(payee));
  if (remove.length + add.length <= PAYEES_PER_CHANGE) return [{ setsLimits: true, remove, add }];
  return [
    ...splitIntoChunks(remove, PAYEES_PER_CHANGE).map((chunk) => ({ setsLimits: false, remove: chunk, add: [] })),
    { setsLimits: true, remove: [], add: [] },
    ...splitAdditions(add),
  ];
}
