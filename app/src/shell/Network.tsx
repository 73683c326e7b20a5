import { useState } from "react";

import { CLUSTER_NAMES, useNetwork } from "../state/queries.ts";
import { useSettings } from "../state/settings.tsx";
import { Button } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { Field, Form } from "../ui/Field.tsx";

const RPC_URL_PRESETS = {
  Mainnet: "https://api.mainnet-beta.solana.com",
  Devnet: "https://api.devnet.solana.com",
  Localnet: "http://127.0.0.1:8899",
};

/** Shows the cluster identified by the RPC node's genesis hash. */
export function ClusterName() {
  const { data, isError } = useNetwork();
  const name = data ? CLUSTER_NAMES[data.cluster] : isError ? "No node" : "Connecting";
  return (
    <span className={`cluster ${isError ? "down" : (data?.cluster ?? "")}`}>
      {name}
      {data && isError && ", offline"}
    </span>
  );
}

function NetworkDialog({ onClose }: { onClose: () => void }) {
  const { config, rpcUrl, setRpcUrl } = useSettings();
  const [url, setUrl] = useState(rpcUrl);
  const [error, setError] = useState<string>();
  const saveRpcUrl = () => {
    try {
      setRpcUrl(url);
      onClose();
    } catch (parseError) {
      setError((parseError as Error).message);
    }
  };
  const hint = "All data on this site comes from this RPC node. The URL is stored only in this browser.";
  return (
    <Dialog title="Network" onClose={onClose}>
      <Form className="stack" onSubmit={saveRpcUrl}>
        <Field label="Node URL" type="url" isMonospace value={url} onChange={setUrl} error={error} hint={hint} />
        <div className="row">
          {Object.entries({ "This site's": config.rpcUrl, ...RPC_URL_PRESETS }).map(([name, preset]) => (
            <Button key={name} onClick={() => setUrl(preset)}>
              {name}
            </Button>
          ))}
        </div>
        <Button variant="primary" type="submit">
          Use this node
        </Button>
      </Form>
    </Dialog>
  );
}

export function NetworkButton() {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button onClick={() => setOpen(true)}>
        <span className="hidden">Network:</span> <ClusterName />
      </Button>
      {isOpen && <NetworkDialog onClose={() => setOpen(false)} />}
    </>
  );
}
