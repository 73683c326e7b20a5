import { Failure } from "@tranchelock/client";
import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

import { TextWithAddresses } from "./FactList.tsx";

const ICONS = { info: Info, good: CircleCheck, warning: TriangleAlert, danger: CircleAlert };

export function Notice({ variant, children }: { variant: keyof typeof ICONS; children: ReactNode }) {
  const Icon = ICONS[variant];
  return (
    <div className={`notice ${variant}`} role={variant === "danger" ? "alert" : undefined}>
      <Icon aria-hidden />
      <div>{children}</div>
    </div>
  );
}

export function Warnings({ warnings }: { warnings: readonly string[] | undefined }) {
  return warnings?.map((warning) => (
    <Notice key={warning} variant="warning">
      <TextWithAddresses text={warning} />
    </Notice>
  ));
}

export function ErrorNotice({ error }: { error: unknown }) {
  if (!error) return null;
  return <Notice variant="danger">{error instanceof Error ? error.message : "An unknown error occurred."}</Notice>;
}

/** The error summary of a form whose fields display their own validation errors. */
export function FormErrorNotice({ error }: { error: unknown }) {
  const isFieldError = error instanceof Failure && error.code === "InvalidInput";
  return isFieldError ? (
    <Notice variant="danger">Check the form. {error.message}</Notice>
  ) : (
    <ErrorNotice error={error} />
  );
}

export function LoadingIndicator({ children }: { children: ReactNode }) {
  return (
    <p className="waiting" role="status">
      <span className="spinner" aria-hidden />
      {children}
    </p>
  );
}
