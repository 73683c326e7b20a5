import type { Address } from "@solana/kit";
import {
  type Asset,
  fetchAsset,
  formatTime,
  getCreationSlot,
  type HistoryEntry,
  type StoredVault,
  ZERO_ADDRESS,
} from "@tranchelock/client";

import { useChainQuery, useHistory, useNetwork } from "../state/queries.ts";
import { Button } from "../ui/Button.tsx";
import { CopyButton } from "../ui/CopyButton.tsx";
import { TextWithAddresses } from "../ui/FactList.tsx";
import { Card } from "../ui/Layout.tsx";
import { ErrorNotice, LoadingIndicator } from "../ui/Notice.tsx";
import { createAmountFormatter, describeEvent, TRUNCATED_LOG_DESCRIPTION } from "./describe.ts";

/**
 * Returns a function from a slot to the asset of the latest vault at this address. It returns undefined for slots
 * before that vault's creation, because an earlier vault may have held a different asset.
 */
function useAssetAtSlot(entries: HistoryEntry[], vault: StoredVault | undefined): (slot: bigint) => Asset | undefined {
  const [creation] = entries.flatMap(({ slot, events }) =>
    events
      .filter((event) => event.name === "VaultInitialized" || event.name === "SpendVaultInitialized")
      .map(({ mint }) => ({ slot, mint })),
  );
  const name = !creation || creation.mint === ZERO_ADDRESS ? "SOL" : creation.mint;
  const { data } = useChainQuery(["asset", name], (chain) => fetchAsset(chain, name), { enabled: !vault });
  const [creationSlot, asset] = vault ? [getCreationSlot(vault), vault.asset] : [creation?.slot, data];
  return (slot) => (creationSlot !== undefined && slot >= creationSlot ? asset : undefined);
}

export function History({ address, vault }: { address: Address; vault?: StoredVault }) {
  const [{ query, entries }, network] = [useHistory(address), useNetwork()];
  const getAssetAtSlot = useAssetAtSlot(entries, vault);
  const rows = entries.flatMap(({ signature, slot, time, events, isLogTruncated }) => {
    const lines = events.map((event) => describeEvent(event, createAmountFormatter(getAssetAtSlot(slot))));
    return (isLogTruncated ? [TRUNCATED_LOG_DESCRIPTION, ...lines] : lines).map(([title, detail], index) => (
      <li key={`${signature}/${index}`}>
        <div>
          <TextWithAddresses text={title} />
          {detail && (
            <div className="muted">
              <TextWithAddresses text={detail} />
            </div>
          )}
        </div>
        <span className="muted when">{time === null ? `Slot ${slot}` : formatTime(time)}</span>
        <CopyButton text={signature} label={`Copy the transaction's signature: ${title}`} />
      </li>
    ));
  });
  return (
    <Card title="History">
      {query.isPending && <LoadingIndicator>Reading the history</LoadingIndicator>}
      {!network.isError && <ErrorNotice error={query.error} />}
      {query.isSuccess && rows.length === 0 && (
        <p className="muted">The RPC node returned no events for this address.</p>
      )}
      {rows.length > 0 && <ol className="history">{rows}</ol>}
      {query.hasNextPage && (
        <Button isBusy={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
          Show older
        </Button>
      )}
    </Card>
  );
}
