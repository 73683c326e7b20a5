import {
  type Asset,
  fetchTrancheVaultRent,
  formatAssetAmount,
  parseAmount,
  SOL,
  sumAmounts,
} from "@tranchelock/client";

import { useChainQuery } from "../state/queries.ts";
import { FactList } from "../ui/FactList.tsx";
import { Amount } from "../ui/Layout.tsx";

function parseOptionalAmount(text: string, asset: Asset): bigint | undefined {
  try {
    return text.trim() ? parseAmount("amount", text, asset.decimals) : 0n;
  } catch {
    return undefined;
  }
}

export function Totals({ amounts, asset }: { amounts: string[]; asset?: Asset }) {
  const { data: rent } = useChainQuery(["rent", asset], (chain) => fetchTrancheVaultRent(chain, asset ?? SOL));
  const parsed = amounts.map((text) => asset && parseOptionalAmount(text, asset));
  const formatUnits = (units?: bigint) => (asset && units !== undefined ? formatAssetAmount(units, asset) : "–");
  const areAllValid = parsed.every((units) => units !== undefined);
  return (
    <div className="totals">
      <div className="muted">Total to lock</div>
      <div className="figure">{asset && areAllValid ? <Amount units={sumAmounts(parsed)} asset={asset} /> : "–"}</div>
      <FactList
        facts={[
          ...parsed.map((units, index) => [`Milestone ${index}`, formatUnits(units)] as const),
          ["Rent, returned at close", rent === undefined ? "–" : formatAssetAmount(rent, SOL)],
        ]}
      />
    </div>
  );
}
