import { type Context, use } from "react";

export function useRequiredContext<T>(context: Context<T | undefined>): T {
  const value = use(context);
  if (value === undefined) throw new Error("useRequiredContext was called outside the context's provider.");
  return value;
}
