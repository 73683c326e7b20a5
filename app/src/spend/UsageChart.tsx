import { type Asset, formatAssetAmount, sumAmounts, type Usage } from "@tranchelock/client";

import { Amount } from "../ui/Layout.tsx";

const HEIGHT = 100;

interface Props {
  title: string;
  /** The label of the x-axis origin. */
  start: string;
  usage: Usage;
  asset: Asset;
}

/** Plots the cumulative amount spent in the window, with one bar per bucket and a line at the cap. */
export function UsageChart({ title, start, usage: { cap, spent, remaining: left, buckets }, asset }: Props) {
  const axisMaximum = Number(cap > spent ? cap : spent) * 1.08 || 1;
  const scaleY = (units: bigint) => HEIGHT - (Number(units) / axisMaximum) * HEIGHT;
  const label = `${title}: ${formatAssetAmount(spent, asset)} spent of a cap of ${formatAssetAmount(cap, asset)}`;
  return (
    <figure className={left === 0n ? "usage full" : "usage"}>
      <figcaption>
        <span className="muted">{title}</span>
        <div className="row">
          <Amount units={spent} asset={asset} />
          <span className="muted">{formatAssetAmount(left, asset)} left</span>
        </div>
      </figcaption>
      <div className="plot">
        <svg role="img" aria-label={label} viewBox={`0 0 ${buckets.length} ${HEIGHT}`} preserveAspectRatio="none">
          {buckets.map((added, index) => {
            const total = sumAmounts(buckets.slice(0, index + 1));
            const bar = { x: index + 0.1, width: 0.8 };
            return (
              <g key={index}>
                <rect {...bar} className="track" y={scaleY(cap)} height={HEIGHT - scaleY(cap)} />
                <rect {...bar} className="earlier" y={scaleY(total)} height={HEIGHT - scaleY(total)} />
                <rect {...bar} className="added" y={scaleY(total)} height={HEIGHT - scaleY(added)} />
              </g>
            );
          })}
          <line x1={0} x2={buckets.length} y1={scaleY(cap)} y2={scaleY(cap)} />
        </svg>
        <span className="cap" style={{ bottom: `${HEIGHT - scaleY(cap)}%` }} aria-hidden>
          Cap {formatAssetAmount(cap, asset)}
        </span>
      </div>
      <div className="axis" aria-hidden>
        <span>{start}</span>
        <span>Now</span>
      </div>
    </figure>
  );
}
