import { getAddMemoInstruction, LEGACY_MEMO_PROGRAM_ADDRESS_V3 } from "@solana-program/memo";
import { AccountRole, type Address, type Instruction } from "@solana/kit";

/** Solana Pay and the Rust client use Memo v3. The library defaults to a later deployment. */
export const MEMO_PROGRAM: Address = LEGACY_MEMO_PROGRAM_ADDRESS_V3;

/** Applies the Solana Pay layout: `memo` immediately precedes `payment`, and `reference` is its last account. */
export function addMemoAndReference(payment: Instruction, memo?: string, reference?: Address): Instruction[] {
  const referenceMetas = reference ? [{ address: reference, role: AccountRole.READONLY }] : [];
  const memoInstructions = memo ? [getAddMemoInstruction({ memo }, { programAddress: MEMO_PROGRAM })] : [];
  return [...memoInstructions, { ...payment, accounts: [...(payment.accounts ?? []), ...referenceMetas] }];
}
