import { useMutation } from "@tanstack/react-query";
import { type Chain, Failure, type Plan, type Signer } from "@tranchelock/client";
import { createContext } from "react";

import { useRequiredContext } from "./context.ts";
import { useChain } from "./settings.tsx";
import { useRequiredSigner } from "./wallet.tsx";

export interface Review {
  plan: Plan;
  /** Requests the signature as soon as the plan is displayed, for urgent operations such as a pause. */
  signImmediately?: boolean;
  onDone?: () => void;
}

export const ReviewContext = createContext<((review: Review) => void) | undefined>(undefined);

export interface Action {
  /** Calls `createPlan` and displays the plan for signing. Sets `error` if it throws. */
  startReview: <P extends Plan>(
    createPlan: (chain: Chain, signer: Signer) => Promise<P>,
    options?: { signImmediately?: boolean; onDone?: (plan: P) => void },
  ) => void;
  isBusy: boolean;
  error: Error | null;
  /** Returns the error message if `error` is about `field`. */
  getFieldError: (field: string) => string | undefined;
}

/** The entry point for every transaction that the app sends. */
export function useAction(): Action {
  const [chain, requireSigner, enqueueReview] = [useChain(), useRequiredSigner(), useRequiredContext(ReviewContext)];
  const { mutate, isPending, error } = useMutation({
    mutationFn: (createReview: () => Promise<Review>) => createReview(),
  });
  return {
    startReview(createPlan, { signImmediately, onDone } = {}) {
      if (isPending) return;
      const createReview = async () => {
        const plan = await createPlan(chain, requireSigner());
        return { plan, signImmediately, onDone: () => onDone?.(plan) };
      };
      mutate(createReview, { onSuccess: (preparedReview) => enqueueReview(preparedReview) });
    },
    isBusy: isPending,
    error,
    getFieldError: (field) => (error instanceof Failure && error.field === field ? error.message : undefined),
  };
}
