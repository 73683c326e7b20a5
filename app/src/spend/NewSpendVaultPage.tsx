import {
  type Chain,
  fetchAsset,
  getUnitLabel,
  parseAmount,
  planSpendVault,
  type Signer,
  SOL,
} from "@tranchelock/client";

import { useAction } from "../state/action.ts";
import { AssetField, useAsset } from "../ui/AssetField.tsx";
import { Button } from "../ui/Button.tsx";
import { Field, Form } from "../ui/Field.tsx";
import { Card, PageHeading } from "../ui/Layout.tsx";
import { FormErrorNotice } from "../ui/Notice.tsx";
import { useVaultDraft } from "../vault/draft.ts";
import { EMPTY_POLICY, parsePolicy, PolicyFields } from "./PolicyFields.tsx";

const createEmptyDraft = () => ({ ...EMPTY_POLICY, asset: "SOL", deposit: "", agentSol: "" });

export function NewSpendVaultPage() {
  const action = useAction();
  const { draft, updateDraft, clearDraft, persistVaultId, openVault } = useVaultDraft("spend", createEmptyDraft);
  const selectedAsset = useAsset(draft.asset);
  const unit = selectedAsset ? getUnitLabel(selectedAsset) : "tokens";

  async function createPlan(chain: Chain, owner: Signer) {
    const asset = await fetchAsset(chain, draft.asset);
    const deposit = parseAmount("deposit", draft.deposit, asset.decimals);
    const agentLamports = parseAmount("agentSol", draft.agentSol.trim() || "0", SOL.decimals);
    return planSpendVault(chain, owner.address, {
      ...parsePolicy(draft, asset),
      vaultId: persistVaultId(),
      asset,
      deposit,
      agentLamports,
    });
  }

  const getFieldProps = (name: "asset" | "deposit" | "agentSol") => ({
    value: draft[name],
    onChange: (value: string) => updateDraft({ [name]: value }),
    error: action.getFieldError(name),
  });
  return (
    <>
      <PageHeading title="New spend vault" hasBackLink>
        The agent spends from the vault, and the program rejects any payment that violates your policy.
      </PageHeading>
      <Form className="columns" onSubmit={() => action.startReview(createPlan, { onDone: openVault })}>
        <div className="stack">
          <Card title="Funds">
            <AssetField {...getFieldProps("asset")} />
            <div className="pair">
              <Field
                label="Deposit"
                unit={unit}
                {...getFieldProps("deposit")}
                hint="You can add or withdraw at any time."
              />
              <Field
                label="For the agent's fees"
                unit="SOL"
                placeholder="0"
                {...getFieldProps("agentSol")}
                hint="The agent needs SOL for transaction fees. The policy does not limit this amount."
              />
            </div>
          </Card>
          <Card title="Policy">
            <PolicyFields text={draft} unit={unit} action={action} onChange={updateDraft} />
          </Card>
        </div>
        <div className="card sticky">
          <h2>You stay in control</h2>
          <ul className="points">
            <li>The agent pays only the payees that you list, and never more than the caps.</li>
            <li>You can pause it, change the policy or withdraw everything, without the agent.</li>
            <li>The next step shows the rent and the fee. Nothing is signed before it.</li>
          </ul>
          <FormErrorNotice error={action.error} />
          <Button variant="primary" type="submit" isBusy={action.isBusy}>
            Review
          </Button>
          <Button variant="quiet" onClick={clearDraft}>
            Clear the form
          </Button>
        </div>
      </Form>
    </>
  );
}
