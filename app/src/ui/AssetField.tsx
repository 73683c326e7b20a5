import { type Asset, fetchAsset, fetchBalance, formatAssetAmount, USDC_MINTS } from "@tranchelock/client";

import { useChainQuery, useNetwork } from "../state/queries.ts";
import { useWallet } from "../state/wallet.tsx";
import { Field } from "./Field.tsx";

/** Resolves `text` to an asset. Returns undefined while loading or if `text` is invalid. */
export function useAsset(text: string): Asset | undefined {
  return useChainQuery(["asset", text.trim()], (chain) => fetchAsset(chain, text)).data;
}

interface Props {
  /** `SOL`, `USDC`, or the text of the mint address input. */
  value: string;
  onChange: (value: string) => void;
  error?: string;
}

export function AssetField({ value, onChange, error }: Props) {
  const [cluster, asset, wallet] = [useNetwork().data?.cluster, useAsset(value), useWallet().signer?.address];
  const { data: balance } = useChainQuery(["balance", wallet, asset], async (chain) =>
    asset && wallet ? `Your wallet has ${formatAssetAmount(await fetchBalance(chain, asset, wallet), asset)}.` : "",
  );
  const knownSymbols = cluster && USDC_MINTS[cluster] ? ["SOL", "USDC"] : ["SOL"];
  const selectedSymbol = knownSymbols.includes(value) ? value : "";
  return (
    <>
      <fieldset className="field">
        <legend>Asset</legend>
        <div className="segments">
          {[...knownSymbols, ""].map((option) => (
            <label key={option}>
              <input type="radio" name="asset" checked={selectedSymbol === option} onChange={() => onChange(option)} />
              {option || "Other token"}
            </label>
          ))}
        </div>
        {selectedSymbol && <div className="note">{balance}</div>}
      </fieldset>
      {!selectedSymbol && (
        <Field label="Token mint" isMonospace value={value} onChange={onChange} error={error} hint={balance} />
      )}
    </>
  );
}
