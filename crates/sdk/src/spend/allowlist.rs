//! Division of allowlist changes into transactions that fit the size limit.

use solana_pubkey::Pubkey;

/// The maximum payees per transaction, given the size of the other instructions at creation and in a policy update.
const MAX_PAYEES_AT_CREATION: usize = 12;
const MAX_PAYEES_PER_UPDATE: usize = 24;

/// One transaction of a policy change.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PolicyStep<'a> {
    /// Whether this transaction also sets the limits and the agent.
    pub sets_limits: bool,
    pub remove: &'a [Pubkey],
    pub add: &'a [Pubkey],
}

/// Returns the payees of the transaction that creates the vault, and the steps that add the others.
pub(super) fn split_initial_allowlist(allowlist: &[Pubkey]) -> (&[Pubkey], Vec<PolicyStep<'_>>) {
    let (initial, remaining) = allowlist.split_at(allowlist.len().min(MAX_PAYEES_AT_CREATION));
    (initial, split_additions(remaining).collect())
}

/// Removes payees first, adds payees last, and updates the agent and the limits atomically, so that no intermediate
/// state allows a payment that both the old and the new policy reject.
pub(super) fn split_policy_change<'a>(remove: &'a [Pubkey], add: &'a [Pubkey]) -> Vec<PolicyStep<'a>> {
    if remove.len() + add.len() <= MAX_PAYEES_PER_UPDATE {
        return vec![PolicyStep { sets_limits: true, remove, add }];
    }
    let removals = remove.chunks(MAX_PAYEES_PER_UPDATE).map(|remove| PolicyStep { remove, ..Default::default() });
    removals.chain([PolicyStep { sets_limits: true, ..Default::default() }]).chain(split_additions(add)).collect()
}

/// Returns each address of `payees` that is not in `excluded`, once and in order.
pub(super) fn subtract_payees(payees: &[Pubkey], excluded: &[Pubkey]) -> Vec<Pubkey> {
    let is_new = |&(index, payee): &(usize, &Pubkey)| !excluded.contains(payee) && !payees[..index].contains(payee);
    payees.iter().enumerate().filter(is_new).map(|(_, payee)| *payee).collect()
}

fn split_additions(payees: &[Pubkey]) -> impl Iterator<Item = PolicyStep<'_>> {
    payees.chunks(MAX_PAYEES_PER_UPDATE).map(|add| PolicyStep { add, ..Default::default() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranchelock_vector_runner::{Input, assert_vectors};

    use super::*;

    fn read_payees(input: &Input, field: &str) -> Vec<Pubkey> {
        input.get::<Vec<u8>>(field).into_iter().map(|byte| [byte; 32].into()).collect()
    }

    fn to_numbers(payees: &[Pubkey]) -> Vec<u8> {
        payees.iter().map(|payee| payee.as_array()[0]).collect()
    }

    #[test]
    fn split_initial_allowlist_matches_vectors() {
        assert_vectors("initial-allowlist.json", |input| {
            let allowlist = subtract_payees(&read_payees(input, "allowlist"), &[]);
            let (initial, additions) = split_initial_allowlist(&allowlist);
            let additions = Vec::from_iter(additions.iter().map(|step| to_numbers(step.add)));
            json!({ "initial": to_numbers(initial), "additions": additions })
        });
    }

    #[test]
    fn split_policy_change_matches_vectors() {
        assert_vectors("policy-change.json", |input| {
            let (current, new) = (read_payees(input, "current_allowlist"), read_payees(input, "new_allowlist"));
            let (remove, add) = (subtract_payees(&current, &new), subtract_payees(&new, &current));
            let to_json = |PolicyStep { sets_limits, remove, add }| json!({ "sets_limits": sets_limits, "remove": to_numbers(remove), "add": to_numbers(add) });
            Vec::from_iter(split_policy_change(&remove, &add).into_iter().map(to_json))
        });
    }
}
