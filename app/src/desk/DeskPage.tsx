import { type Chain, decodeTransfer, Failure, planTransfer, type Signer } from "@tranchelock/client";

import { useAction } from "../state/action.ts";
import { useStoredState } from "../state/stored.ts";
import { Button } from "../ui/Button.tsx";
import { Field, Form } from "../ui/Field.tsx";
import { Card, PageHeading } from "../ui/Layout.tsx";
import { ErrorNotice } from "../ui/Notice.tsx";

export function DeskPage() {
  const action = useAction();
  const [{ text }, updateDraft] = useStoredState("sessionStorage", "desk", () => ({ text: "" }));

  async function createPlan(chain: Chain, signer: Signer) {
    const transfer = await decodeTransfer(text);
    if (transfer.sender === signer.address) return planTransfer(chain, transfer);
    throw new Failure(
      "WrongSigner",
      `The transfer's sender is ${transfer.sender}; expected the connected wallet, ${signer.address}.`,
    );
  }

  return (
    <>
      <PageHeading title="Desk">
        Decode a transfer from its bytes, independently of the agent&apos;s description, and sign it yourself.
      </PageHeading>
      <Form className="columns" onSubmit={() => action.startReview(createPlan, { onDone: () => updateDraft() })}>
        <Card title="Transfer to sign">
          <Field
            label="Unsigned transaction"
            isMonospace
            rows={8}
            value={text}
            onChange={(value) => updateDraft({ text: value })}
            hint="Paste the desk tool's JSON response, or only its unsigned_transaction_base64."
          />
          <ErrorNotice error={action.error} />
          <Button variant="primary" type="submit" isBusy={action.isBusy}>
            Decode
          </Button>
        </Card>
        <Card title="What is checked">
          <ul className="points">
            <li>The transaction is a single transfer from your wallet. Any other instruction is rejected.</li>
            <li>The recipient is a wallet, and the mint matches the transaction.</li>
            <li>The simulation succeeds, and the transaction has not already been executed.</li>
          </ul>
          <p className="muted">
            This page does not check your desk&apos;s allowlist or caps. Verify the full recipient address.
          </p>
        </Card>
      </Form>
    </>
  );
}
