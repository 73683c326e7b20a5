// The owner's deposit, withdrawal and policy forms. Each stays mounted during review, so its input survives an error.
import {
  type Chain,
  formatAmount,
  formatAssetAmount,
  getUnitLabel,
  parseAmount,
  planDeposit,
  planSetPolicy,
  planWithdraw,
  type Signer,
  type StoredSpendVault,
} from "@tranchelock/client";
import { useState } from "react";

import { useAction } from "../state/action.ts";
import { Button } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { Field, Form } from "../ui/Field.tsx";
import { FormErrorNotice } from "../ui/Notice.tsx";
import { formatPolicy, parsePolicy, PolicyFields } from "./PolicyFields.tsx";

interface Props {
  vault: StoredSpendVault;
  onClose: () => void;
}

export function FundsDialog({
  vault: { address, asset },
  balance,
  kind,
  onClose,
}: Props & { balance: bigint; kind: "Deposit" | "Withdraw" }) {
  const action = useAction();
  const [text, setText] = useState("");
  const createPlan = (chain: Chain, owner: Signer) =>
    (kind === "Deposit" ? planDeposit : planWithdraw)(
      chain,
      owner.address,
      address,
      parseAmount("amount", text, asset.decimals),
    );
  const error = action.getFieldError("amount");
  return (
    <Dialog title={kind === "Deposit" ? "Add funds" : "Withdraw funds"} onClose={onClose}>
      <Form className="stack" onSubmit={() => action.startReview(createPlan, { onDone: onClose })}>
        <Field
          label="Amount"
          unit={getUnitLabel(asset)}
          value={text}
          onChange={setText}
          error={error}
          hint={`The vault holds ${formatAssetAmount(balance, asset)}.`}
        >
          {kind === "Withdraw" && <Button onClick={() => setText(formatAmount(balance, asset.decimals))}>All</Button>}
        </Field>
        {!error && <FormErrorNotice error={action.error} />}
        <Button variant="primary" type="submit" isBusy={action.isBusy}>
          Review
        </Button>
      </Form>
    </Dialog>
  );
}

export function PolicyDialog({ vault, onClose }: Props) {
  const action = useAction();
  const [text, setText] = useState(() => formatPolicy(vault));
  const createPlan = (chain: Chain, owner: Signer) =>
    planSetPolicy(chain, owner.address, vault.address, parsePolicy(text, vault.asset, vault.state.limits.expiresAt));
  return (
    <Dialog title="Edit the policy" onClose={onClose}>
      <Form className="stack" onSubmit={() => action.startReview(createPlan, { onDone: onClose })}>
        <PolicyFields
          text={text}
          unit={getUnitLabel(vault.asset)}
          action={action}
          onChange={(change) => setText({ ...text, ...change })}
        />
        <FormErrorNotice error={action.error} />
        <Button variant="primary" type="submit" isBusy={action.isBusy}>
          Review
        </Button>
      </Form>
    </Dialog>
  );
}
