import type { Address } from "@solana/kit";
import {
  type Chain,
  fetchSpendBalances,
  formatAssetAmount,
  formatDuration,
  getLockedAmount,
  getOpenRequests,
  getSpendVaultStatus,
  getTrancheVaultStatus,
  getUsage,
  listVaults,
  type StoredSpendVault,
  type StoredTrancheVault,
  type StoredVault,
} from "@tranchelock/client";
import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";

import { useChainQuery, useNetwork } from "../state/queries.ts";
import { TrancheBar } from "../tranche/Timeline.tsx";
import { Button } from "../ui/Button.tsx";
import { abbreviateAddress } from "../ui/CopyButton.tsx";
import { Amount, Badge, Card } from "../ui/Layout.tsx";
import { ErrorNotice, LoadingIndicator } from "../ui/Notice.tsx";
import { useVaultPath } from "../vault/links.ts";

const INITIAL_ROW_COUNT = 25;

interface RowProps {
  vault: StoredVault;
  wallet: Address;
  units: bigint;
  caption: string;
  badge: ReactNode;
  children: ReactNode;
}

function VaultRow({ vault: { address, asset, state }, wallet, units, caption, badge, children }: RowProps) {
  return (
    <li>
      <Link href={useVaultPath()(address)} className="vault-row">
        <div>
          <code>{abbreviateAddress(address)}</code>
          <div className="muted">
            {state.agent === wallet ? "You are its agent" : `Agent ${abbreviateAddress(state.agent)}`}
          </div>
        </div>
        <div className="progress">{children}</div>
        <div className="balance">
          <Amount units={units} asset={asset} />
          <div className="muted">{caption}</div>
        </div>
        <div className="status">{badge}</div>
        <ChevronRight aria-hidden />
      </Link>
    </li>
  );
}

function TrancheRow({ vault, wallet }: { vault: StoredTrancheVault; wallet: Address }) {
  const { state, now } = vault;
  const status = getTrancheVaultStatus(state, now);
  const timeRemaining = status === "live" ? ` · ${formatDuration(state.expiresAt - now)} left` : "";
  return (
    <VaultRow
      vault={vault}
      wallet={wallet}
      units={getLockedAmount(state)}
      caption={status === "expired" ? "to claw back" : "locked"}
      badge={<Badge status={status} />}
    >
      <TrancheBar vault={vault} />
      <span className="muted">{`${state.releasedCount} of ${state.trancheCount} paid${timeRemaining}`}</span>
    </VaultRow>
  );
}

function SpendRow({ vault, balance, wallet }: { vault: StoredSpendVault; balance: bigint; wallet: Address }) {
  const { state, asset, now } = vault;
  const [{ spent, cap }, requestCount] = [getUsage(state, "daily", now), getOpenRequests(state, now).length];
  const status = getSpendVaultStatus(state, now);
  const badge =
    requestCount > 0 && status === "active" ? (
      <span className="badge warning">{requestCount} to decide</span>
    ) : (
      <Badge status={status} />
    );
  return (
    <VaultRow vault={vault} wallet={wallet} units={balance} caption="balance" badge={badge}>
      <div className="tranche-bar" aria-hidden>
        {spent > 0n && <span className="paid" style={{ flexGrow: Number(spent) }} />}
        {cap > spent && <span style={{ flexGrow: Number(cap - spent) }} />}
      </div>
      <span className="muted">{`${formatAssetAmount(spent, asset)} of ${formatAssetAmount(cap, asset)} in 24 hours`}</span>
    </VaultRow>
  );
}

function VaultGroup({ title, rows }: { title: string; rows: ReactNode[] }) {
  const [isExpanded, setExpanded] = useState(false);
  if (rows.length === 0) return null;
  return (
    <Card title={title} aside={<span className="badge">{rows.length}</span>}>
      <ul className="vaults">{isExpanded ? rows : rows.slice(0, INITIAL_ROW_COUNT)}</ul>
      {!isExpanded && rows.length > INITIAL_ROW_COUNT && (
        <Button onClick={() => setExpanded(true)}>Show all {rows.length}</Button>
      )}
    </Card>
  );
}

async function fetchVaultList(chain: Chain, wallet: Address) {
  const vaults = await listVaults(chain, wallet);
  const spend = vaults.filter((vault) => vault.kind === "spend");
  const tranche = vaults.filter((vault) => vault.kind === "tranche");
  return { tranche, spend, balances: await fetchSpendBalances(chain, spend) };
}

export function VaultList({ wallet, emptyState }: { wallet: Address; emptyState: ReactNode }) {
  const { data, error } = useChainQuery(["vaults", wallet], (chain) => fetchVaultList(chain, wallet));
  const errorNotice = !useNetwork().isError && <ErrorNotice error={error} />;
  if (!data) return error ? errorNotice : <LoadingIndicator>Reading your vaults</LoadingIndicator>;
  if (data.tranche.length + data.spend.length === 0) return emptyState;
  const tranche = data.tranche.map((vault) => <TrancheRow key={vault.address} vault={vault} wallet={wallet} />);
  const spend = data.spend.map((vault, index) => (
    <SpendRow key={vault.address} vault={vault} balance={data.balances[index] ?? 0n} wallet={wallet} />
  ));
  return (
    <>
      {errorNotice}
      <VaultGroup title="Tranche vaults" rows={tranche} />
      <VaultGroup title="Spend vaults" rows={spend} />
    </>
  );
}
