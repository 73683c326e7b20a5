// Names from 0.2.0, kept as aliases. tests/public-names.json lists the names that must remain exported.
import { executePlan } from "./plan.ts";
import { sendAndConfirm, sendInstructions } from "./send.ts";
import { createKeyFileSigner } from "./signer.ts";
import { getOpenRequests, getUsage } from "./spend/state.ts";
import { getTrancheStatus } from "./tranche/state.ts";

/** @deprecated Use `sendAndConfirm`. */
export const broadcast = sendAndConfirm;
/** @deprecated Use `executePlan`. */
export const carryOut = executePlan;
/** @deprecated Use `createKeyFileSigner`. */
export const keyFileSigner = createKeyFileSigner;
/** @deprecated Use `getOpenRequests`. */
export const openRequests = getOpenRequests;
/** @deprecated Use `sendInstructions`. */
export const send = sendInstructions;
/** @deprecated Use `getTrancheStatus`. */
export const trancheStatus = getTrancheStatus;
/** @deprecated Use `getUsage`. */
export const usageOf = getUsage;
