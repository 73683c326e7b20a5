// The public API: everything generated from the IDL, and a named list of the hand-written layer.
export * from "./generated/index.ts";
export * from "./generated/tables.ts";

export { formatAmount, MAX_BASE_UNITS, parseAmount, saturatingSubtract, sumAmounts } from "./amount.ts";
export {
  type Asset,
  describeAsset,
  fetchAsset,
  fetchBalance,
  findAssetAccount,
  formatAssetAmount,
  getCreateTokenAccountInstructions,
  getUnitLabel,
  SOL,
  type Token,
  USDC_MINTS,
  ZERO_ADDRESS,
} from "./asset.ts";
export { type Bytes, computeSha256, decodeBase64, decodeHex, encodeBase64, encodeHex, encodeUtf8 } from "./bytes.ts";
export { Chain, type Cluster, type Network } from "./chain.ts";
export { splitIntoChunks } from "./collections.ts";
export {
  type Deployment,
  describeDeployment,
  fetchDeployment,
  findProgramDataAddress,
  PROGRAM_DATA_HEADER_BYTES,
  UPGRADEABLE_LOADER,
} from "./deployment.ts";
export { planTransfer } from "./desk/review.ts";
export { decodeTransfer, type Transfer } from "./desk/transfer.ts";
export { createInputError, Failure, hasErrorCode } from "./failure.ts";
export {
  fetchHistory,
  findRelease,
  type HistoryEntry,
  type HistoryPage,
  parseEvents,
  type Release,
  type VaultEvent,
} from "./history.ts";
export { Oracle } from "./oracle/client.ts";
export { MAX_ARCHIVE_BYTES } from "./oracle/http.ts";
export type {
  Job,
  OracleIdentity,
  OracleInfo,
  SignedStatement,
  SuiteCheck,
  SuiteReport,
  Verdict,
} from "./oracle/types.ts";
export { fetchPayoutWarnings } from "./payees.ts";
export { checkBalance, executePlan, type Plan, type PlanFact, type PlanStep, signStep } from "./plan.ts";
export {
  buildTransaction,
  createTransactionBuilder,
  LAMPORTS_PER_SIGNATURE,
  MAX_PRIORITY_FEE,
  OutcomeUnknown,
  type PreparedTransaction,
  prepareTransaction,
  sendAndConfirm,
  sendInstructions,
  sendTransactionWithoutConfirmation,
  signPreparedTransaction,
} from "./send.ts";
export { createKeyFileSigner, createKeyPairSigner, type Signer } from "./signer.ts";
export { getPayInstructions, type Invoice } from "./spend/instructions.ts";
export {
  planApprove,
  planCloseSpendVault,
  planDeposit,
  planReject,
  planSetPaused,
  planWithdraw,
} from "./spend/plans.ts";
export { describeLimits, type NewSpendVault, planSetPolicy, planSpendVault, type Policy } from "./spend/policy.ts";
export {
  decodeRequestMemo,
  fetchSpendBalances,
  getAllowlist,
  getOpenRequests,
  getSpendableAmount,
  getSpendVaultStatus,
  getUsage,
  MAX_PAYEES,
  type SpendVaultStatus,
  type Usage,
} from "./spend/state.ts";
export { escapeText, formatDeadline, formatDuration, formatTime, parseAddress } from "./text.ts";
export {
  fetchTrancheVaultRent,
  planClawback,
  planCloseVault,
  planRelease,
  planVault,
  type Terms,
} from "./tranche/plans.ts";
export { decodePayload, getPayloadCodec, getReleaseInstructions, type Payload, type Proof } from "./tranche/proof.ts";
export {
  getLockedAmount,
  getTranches,
  getTrancheStatus,
  getTrancheVaultStatus,
  MAX_TRANCHES,
  sumTranches,
  type TrancheStatus,
  type TrancheVaultStatus,
} from "./tranche/state.ts";
export {
  fetchVault,
  findVaultAddress,
  generateVaultId,
  getCreationSlot,
  listVaults,
  requireVault,
  type StoredSpendVault,
  type StoredTrancheVault,
  type StoredVault,
  type VaultKind,
} from "./vaults.ts";

/* eslint-disable @typescript-eslint/no-deprecated -- These are the deprecated aliases. */
export { broadcast, carryOut, keyFileSigner, openRequests, send, trancheStatus, usageOf } from "./deprecated.ts";
