import { type Asset, formatAmount, getUnitLabel } from "@tranchelock/client";
import { ArrowLeft } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Link } from "wouter";

interface HeadingProps {
  title: string;
  badge?: ReactNode;
  actions?: ReactNode;
  hasBackLink?: boolean;
  children?: ReactNode;
}

export function PageHeading({ title, badge, actions, hasBackLink, children }: HeadingProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  // Client-side navigation fires no load event, so focus moves to the heading for keyboard and screen reader users.
  useEffect(() => heading.current?.focus({ preventScroll: true }), []);
  return (
    <div className="page-heading">
      <title>{`${title} · TrancheLock`}</title>
      <div>
        {hasBackLink && (
          <Link href="/" className="back">
            <ArrowLeft aria-hidden /> Vaults
          </Link>
        )}
        <div className="row">
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {badge}
        </div>
        {children && <div className="lead">{children}</div>}
      </div>
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

export function Card({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="card-heading">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export function Amount({ units, asset }: { units: bigint; asset: Asset }) {
  return (
    <span className="amount">
      {formatAmount(units, asset.decimals)} <span className="unit">{getUnitLabel(asset)}</span>
    </span>
  );
}

export function MetricList({ metrics }: { metrics: { label: string; value: ReactNode; note: string }[] }) {
  return (
    <dl className="figures">
      {metrics.map(({ label, value, note }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd className="figure">{value}</dd>
          <dd className="muted">{note}</dd>
        </div>
      ))}
    </dl>
  );
}

const BADGES = {
  live: ["Live", "good"],
  active: ["Active", "good"],
  paid: ["Paid", "good"],
  current: ["Current", "info"],
  completed: ["Completed", "info"],
  waiting: ["Waiting", ""],
  refunded: ["Refunded", ""],
  expired: ["Expired", "warning"],
  paused: ["Paused", "warning"],
} as const;

export function Badge({ status }: { status: keyof typeof BADGES }) {
  const [label, variant] = BADGES[status];
  return <span className={`badge ${variant}`}>{label}</span>;
}
