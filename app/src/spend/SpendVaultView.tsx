import {
  describeAsset,
  describeLimits,
  fetchBalance,
  formatDuration,
  formatTime,
  getAllowlist,
  getSpendableAmount,
  getSpendVaultStatus,
  getUsage,
  LAMPORTS_PER_SIGNATURE,
  MAX_PRIORITY_FEE,
  planCloseSpendVault,
  planSetPaused,
  SOL,
  type StoredSpendVault,
} from "@tranchelock/client";
import { ArrowDownToLine, ArrowUpFromLine, Pause, Pencil, Play } from "lucide-react";
import { useState } from "react";

import { useAction } from "../state/action.ts";
import { useChainQuery } from "../state/queries.ts";
import { useWallet } from "../state/wallet.tsx";
import { Button } from "../ui/Button.tsx";
import { FactList } from "../ui/FactList.tsx";
import { Amount, Badge, Card, MetricList } from "../ui/Layout.tsx";
import { ErrorNotice, Warnings } from "../ui/Notice.tsx";
import { RiskCard, useParties, VaultHeading } from "../vault/components.tsx";
import { History } from "../vault/History.tsx";
import { FundsDialog, PolicyDialog } from "./OwnerDialogs.tsx";
import { Requests } from "./Requests.tsx";
import { UsageChart } from "./UsageChart.tsx";

interface Props {
  vault: StoredSpendVault;
  balance: bigint;
}

function SpendVaultSummary({ vault: { state, asset, now }, balance }: Props) {
  const { expiresAt } = state.limits;
  const isExpired = now > expiresAt;
  const metrics = [
    {
      label: "Balance",
      value: <Amount units={balance} asset={asset} />,
      note: "the owner can withdraw it at any time",
    },
    {
      label: "Spendable now",
      value: <Amount units={getSpendableAmount(state, balance, now)} asset={asset} />,
      note: state.paused ? "payments are paused" : "by the agent, within both caps",
    },
    {
      label: "Time left",
      value: isExpired ? "None" : formatDuration(expiresAt - now),
      note: `${isExpired ? "expired" : "until"} ${formatTime(expiresAt)}`,
    },
  ];
  return <MetricList metrics={metrics} />;
}

function PolicyCard({ vault: { state, asset, now }, onEdit }: { vault: StoredSpendVault; onEdit?: () => void }) {
  const [payees, parties] = [getAllowlist(state), useParties({ Agent: state.agent, Owner: state.owner })];
  const { data: lamports } = useChainQuery(["agent's SOL", state.agent], (chain) =>
    fetchBalance(chain, SOL, state.agent),
  );
  const isFeeBalanceLow = lamports !== undefined && lamports < LAMPORTS_PER_SIGNATURE + MAX_PRIORITY_FEE;
  const payeeList = (
    <ul className="payees">
      {payees.map((payee) => (
        <li key={payee}>
          <code>{payee}</code>
        </li>
      ))}
    </ul>
  );
  const editButton = onEdit && (
    <Button icon={Pencil} onClick={onEdit}>
      Edit
    </Button>
  );
  return (
    <Card title="Policy" aside={editButton}>
      <div className="totals">
        <FactList facts={describeLimits(state.limits, asset, now).slice(0, -1)} />
      </div>
      <FactList
        stacked
        facts={[
          ["May pay", payees.length > 0 ? payeeList : "Nobody: the allowlist is empty"],
          ...parties,
          ["Asset", describeAsset(asset)],
        ]}
      />
      <Warnings warnings={isFeeBalanceLow ? ["The agent's SOL balance is insufficient for transaction fees."] : []} />
    </Card>
  );
}

export function SpendVaultView({ vault, balance }: Props) {
  const { address, state, asset, now } = vault;
  const [action, closeAction, isOwner] = [useAction(), useAction(), useWallet().signer?.address === state.owner];
  const [dialog, setDialog] = useState<"Deposit" | "Withdraw" | "Policy">();
  const onClose = () => setDialog(undefined);
  const shouldPause = !state.paused;
  const togglePause = () =>
    action.startReview((chain, owner) => planSetPaused(chain, owner.address, address, shouldPause), {
      signImmediately: shouldPause,
    });
  const closeVault = () =>
    closeAction.startReview((chain, owner) => planCloseSpendVault(chain, owner.address, address));
  return (
    <>
      <VaultHeading vault={vault} badge={<Badge status={getSpendVaultStatus(state, now)} />}>
        {isOwner && (
          <>
            <Button icon={ArrowDownToLine} onClick={() => setDialog("Deposit")}>
              Deposit
            </Button>
            <Button icon={ArrowUpFromLine} onClick={() => setDialog("Withdraw")}>
              Withdraw
            </Button>
            <Button
              variant={shouldPause ? "danger" : "primary"}
              icon={shouldPause ? Pause : Play}
              isBusy={action.isBusy}
              onClick={togglePause}
            >
              {shouldPause ? "Pause" : "Resume"}
            </Button>
          </>
        )}
      </VaultHeading>
      <ErrorNotice error={action.error} />
      <div className="card">
        <SpendVaultSummary vault={vault} balance={balance} />
      </div>
      <div className="columns">
        <div className="stack">
          <Requests vault={vault} isOwner={isOwner} />
          <Card title="Spending" aside={<span className="muted">Running total</span>}>
            <div className="pair wide">
              <UsageChart
                title="Last 24 hours"
                start="24 hours ago"
                usage={getUsage(state, "daily", now)}
                asset={asset}
              />
              <UsageChart title="Last 7 days" start="7 days ago" usage={getUsage(state, "weekly", now)} asset={asset} />
            </div>
          </Card>
        </div>
        <div className="stack">
          <PolicyCard vault={vault} onEdit={isOwner ? () => setDialog("Policy") : undefined} />
          <RiskCard vault={vault} />
          <ErrorNotice error={closeAction.error} />
          {isOwner && (
            <Button isBusy={closeAction.isBusy} onClick={closeVault}>
              Close vault
            </Button>
          )}
        </div>
        <History address={address} vault={vault} />
      </div>
      {dialog === "Policy" && <PolicyDialog vault={vault} onClose={onClose} />}
      {dialog && dialog !== "Policy" && <FundsDialog vault={vault} balance={balance} kind={dialog} onClose={onClose} />}
    </>
  );
}
