import type { Signature } from "@solana/kit";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { OutcomeUnknown, type Plan, sendAndConfirm, signStep } from "@tranchelock/client";
import { useState } from "react";

import { CHAIN_QUERY_KEY } from "../state/queries.ts";
import { useChain } from "../state/settings.tsx";
import { useRequiredSigner } from "../state/wallet.tsx";

export interface SigningState {
  phase: "ready" | "signing" | "confirming" | "done";
  /** The signatures of the confirmed steps. */
  signatures: Signature[];
  error: Error | null;
  /** A signed step may still execute, so `executeRemainingSteps` resends it without requesting a new signature. */
  isOutcomeUnknown: boolean;
  executeRemainingSteps: () => void;
}

/** Executes `plan` with the connected wallet. After an error, resumes from the failed step. */
export function useSigning(plan: Plan, onDone?: () => void): SigningState {
  const [chain, requireSigner, queryClient] = [useChain(), useRequiredSigner(), useQueryClient()];
  const [signatures, setSignatures] = useState<Signature[]>([]);
  const [isSigned, setSigned] = useState(false);

  const { mutate, status, error } = useMutation({
    async mutationFn(unknownOutcome: OutcomeUnknown | undefined) {
      let transactionToResend = unknownOutcome?.signed;
      for (const step of plan.steps.slice(signatures.length)) {
        setSigned(false);
        const signed = transactionToResend ?? (await signStep(chain, plan, step, requireSigner()));
        transactionToResend = undefined;
        setSigned(true);
        const signature = await sendAndConfirm(chain, signed);
        setSignatures((previous) => [...previous, signature]);
      }
    },
    onSuccess: () => onDone?.(),
    onSettled: () => void queryClient.invalidateQueries({ queryKey: [CHAIN_QUERY_KEY] }),
  });

  const unknownOutcome = error instanceof OutcomeUnknown ? error : undefined;
  const phases = {
    idle: "ready",
    error: "ready",
    pending: isSigned ? "confirming" : "signing",
    success: "done",
  } as const;
  return {
    phase: phases[status],
    signatures,
    error,
    isOutcomeUnknown: !!unknownOutcome,
    executeRemainingSteps: () => mutate(unknownOutcome),
  };
}
