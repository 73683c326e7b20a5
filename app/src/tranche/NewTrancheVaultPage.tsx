import { useQueryClient } from "@tanstack/react-query";
import {
  type Chain,
  createInputError,
  fetchAsset,
  getUnitLabel,
  MAX_TRANCHES,
  Oracle,
  parseAddress,
  parseAmount,
  planVault,
  type Signer,
} from "@tranchelock/client";
import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";

import { useAction } from "../state/action.ts";
import { useOracle, useOracleUrls } from "../state/oracles.ts";
import { useSettings } from "../state/settings.tsx";
import { AssetField, useAsset } from "../ui/AssetField.tsx";
import { Button } from "../ui/Button.tsx";
import { ExpiryField, parseExpiry } from "../ui/ExpiryField.tsx";
import { TextWithAddresses } from "../ui/FactList.tsx";
import { Field, Form } from "../ui/Field.tsx";
import { Card, PageHeading } from "../ui/Layout.tsx";
import { FormErrorNotice } from "../ui/Notice.tsx";
import { useVaultDraft } from "../vault/draft.ts";
import { SuiteDrop } from "./SuiteDrop.tsx";
import { type Suite, uploadSuites } from "./suites.ts";
import { Totals } from "./Totals.tsx";

const createMilestone = () => ({ id: crypto.randomUUID(), amount: "" });

export function NewTrancheVaultPage() {
  const [action, queryClient, { config }, [, saveOracleUrl]] = [
    useAction(),
    useQueryClient(),
    useSettings(),
    useOracleUrls(),
  ];
  const createEmptyDraft = () => ({
    agent: "",
    oracle: config.oracles[0] ?? "",
    asset: "SOL",
    expires: "",
    milestones: [createMilestone()],
  });
  const { draft, updateDraft, clearDraft, persistVaultId, openVault } = useVaultDraft("tranche", createEmptyDraft);
  const [suites, setSuites] = useState<Partial<Record<string, Suite>>>({});
  // A partially typed URL may name a different host, so the oracle is contacted only on blur.
  const [oracleUrl, setOracleUrl] = useState(draft.oracle);
  const [oracle, asset] = [useOracle(oracleUrl.trim() ? [oracleUrl] : []), useAsset(draft.asset)];
  const { milestones } = draft;

  async function createPlan(chain: Chain, sponsor: Signer) {
    setOracleUrl(draft.oracle);
    const agent = parseAddress("agent", draft.agent);
    const [oracleClient, asset] = await Promise.all([
      Oracle.connect(chain, draft.oracle),
      fetchAsset(chain, draft.asset),
    ]);
    const expiresAt = parseExpiry(draft.expires);
    const tranches = milestones.map(({ id, amount: text }, index) => {
      const [amount, suite] = [parseAmount(`amount-${index}`, text, asset.decimals), suites[id]];
      if (!suite) throw createInputError(`suite-${index}`, `Milestone ${index} has no suite.`);
      return { amount, suite, specHash: suite.hash };
    });
    const warnings = await uploadSuites(
      queryClient,
      oracleClient,
      sponsor,
      tranches.map(({ suite }) => suite),
    );
    saveOracleUrl(oracleClient);
    const terms = {
      vaultId: persistVaultId(),
      agent,
      oracle: oracleClient.address,
      asset,
      expiresAt,
      milestones: tranches,
    };
    const vaultPlan = await planVault(chain, sponsor.address, terms);
    return { ...vaultPlan, warnings: [...vaultPlan.warnings, ...warnings] };
  }

  const getFieldProps = (name: "agent" | "oracle" | "asset" | "expires") => ({
    value: draft[name],
    onChange: (value: string) => updateDraft({ [name]: value }),
    error: action.getFieldError(name),
  });
  const oracleHint = oracle.data ? (
    <TextWithAddresses text={`Authenticated as oracle ${oracle.data.address}.`} />
  ) : (
    <span className={oracle.error ? "error" : ""}>
      {oracle.error?.message ??
        "The oracle runs your tests and signs release proofs. You and the agent must both trust it."}
    </span>
  );
  const resetForm = () => {
    clearDraft();
    setOracleUrl(createEmptyDraft().oracle);
  };

  return (
    <>
      <PageHeading title="New tranche vault" hasBackLink>
        Each tranche is paid when the agent&apos;s work passes that milestone&apos;s private tests.
      </PageHeading>
      <Form className="columns" onSubmit={() => action.startReview(createPlan, { onDone: openVault })}>
        <div className="stack">
          <Card title="Terms">
            <Field
              label="Agent"
              isMonospace
              {...getFieldProps("agent")}
              hint="The wallet or spend vault that is paid."
            />
            <Field
              label="Oracle URL"
              type="url"
              placeholder="https://"
              {...getFieldProps("oracle")}
              onBlur={() => setOracleUrl(draft.oracle)}
              hint={oracleHint}
            />
            <AssetField {...getFieldProps("asset")} />
            <ExpiryField
              {...getFieldProps("expires")}
              days={[7n, 14n, 30n]}
              hint="You cannot claw back the funds before this time."
            />
          </Card>
          <Card title="Milestones" aside={<span className="muted">Paid in this order</span>}>
            {milestones.map(({ id, amount }, index) => (
              <div key={id} className="milestone-form">
                <Field
                  label={`Milestone ${index} pays`}
                  unit={asset ? getUnitLabel(asset) : "tokens"}
                  value={amount}
                  onChange={(text) => updateDraft({ milestones: milestones.with(index, { id, amount: text }) })}
                  error={action.getFieldError(`amount-${index}`)}
                >
                  {milestones.length > 1 && (
                    <Button
                      variant="quiet"
                      icon={Trash2}
                      aria-label={`Remove milestone ${index}`}
                      onClick={() => updateDraft({ milestones: milestones.toSpliced(index, 1) })}
                    />
                  )}
                </Field>
                <SuiteDrop
                  index={index}
                  suite={suites[id]}
                  oracle={oracle.data ?? undefined}
                  error={action.getFieldError(`suite-${index}`)}
                  onChange={(suite) => setSuites((previous) => ({ ...previous, [id]: suite }))}
                />
              </div>
            ))}
            {milestones.length < MAX_TRANCHES && (
              <Button icon={Plus} onClick={() => updateDraft({ milestones: [...milestones, createMilestone()] })}>
                Add a milestone
              </Button>
            )}
          </Card>
        </div>
        <div className="card sticky">
          <Totals amounts={milestones.map(({ amount }) => amount)} asset={asset} />
          <FormErrorNotice error={action.error} />
          <Button variant="primary" type="submit" isBusy={action.isBusy}>
            Review
          </Button>
          <Button variant="quiet" onClick={resetForm}>
            Clear the form
          </Button>
        </div>
      </Form>
    </>
  );
}
