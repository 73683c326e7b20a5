// The demo's control panel. It installs the test wallet, and has buttons that run the agent and advance the clock.
import { installWallet, type TestWalletKey } from "../local/wallet.ts";

export interface PanelConfig {
  wallet: TestWalletKey;
  agent: string;
  payee: string;
  suites: string[];
}

function createElement<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, properties).append(...children);
  return element;
}

export function installPanel({ wallet, agent, payee, suites }: PanelConfig): void {
  installWallet(wallet);
  const status = createElement("p", { role: "status" });
  const createButton = (label: string, runAction: () => Promise<string>) => {
    const onclick = async () => {
      status.textContent = "Working…";
      status.textContent = await runAction().catch(String);
    };
    return createElement("button", { className: "button", onclick }, label);
  };
  const postCommand = async (path: string) => (await fetch(`demo/${path}`, { method: "POST" })).text();
  const copyText = async (text: string, message: string) => navigator.clipboard.writeText(text).then(() => message);

  const controls = [
    createButton("Run the agent on the open vault", () => postCommand(`act/${location.hash.split("/")[2] ?? ""}`)),
    createButton("Skip 7 days", () => postCommand("warp")),
    createButton("Copy the agent's address", () => copyText(agent, "Copied.")),
    createButton("Copy a payee's address", () => copyText(payee, "Copied.")),
    createButton("Copy a desk transfer", async () =>
      copyText(await postCommand("transfer"), "Copied. Paste it on the Desk page within 30 seconds."),
    ),
    ...suites.map((name) => createElement("a", { className: "button", href: `demo/${name}`, download: name }, name)),
  ];
  const details = createElement(
    "details",
    {},
    createElement(
      "summary",
      {},
      "Demo on localnet: connect the test wallet. Expand this panel to run the agent or advance the clock.",
    ),
    createElement("div", { className: "stack tight" }, createElement("div", { className: "row" }, ...controls), status),
  );
  const panel = createElement("aside", { className: "notice info", ariaLabel: "Demo" }, details);
  Object.assign(panel.style, { borderRadius: "0", justifyContent: "center" });
  document.body.prepend(panel);
}
