//! Fetches and validates the on-chain accounts of a transfer.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use solana_address::Address;
use spl_token_2022_interface::{
    check_spl_token_program_account,
    extension::{
        BaseStateWithExtensions, PodStateWithExtensions, interest_bearing_mint::InterestBearingConfig,
        non_transferable::NonTransferable, pausable::PausableConfig, scaled_ui_amount::ScaledUiAmountConfig,
        transfer_fee::TransferFeeConfig, transfer_hook,
    },
    pod::PodMint,
};
use tranchelock_types::Amount;

use crate::{
    NodeError, ToolError,
    node::{Node, Parsed, Request, RpcResponse, WithContext},
    transfer::Token,
};

pub(crate) struct Account {
    pub owner: Address,
    pub executable: bool,
    pub data: Vec<u8>,
}

/// A set of accounts read at the same slot.
pub(crate) struct Accounts(Vec<(Address, Option<Account>)>);

impl Accounts {
    pub fn build_request(addresses: &[Address]) -> Request {
        let addresses: Vec<_> = addresses.iter().map(Address::to_string).collect();
        request!("getMultipleAccounts", [addresses, { "encoding": "base64", "commitment": "confirmed" }])
    }

    pub fn from_response(addresses: &[Address], response: RpcResponse) -> Result<Self, NodeError> {
        #[derive(Deserialize)]
        struct EncodedAccount {
            owner: Parsed<Address>,
            executable: bool,
            data: (String, String),
        }
        let decode = |EncodedAccount { owner, executable, data }| {
            let data = BASE64_STANDARD.decode(data.0).map_err(|_| NodeError::Malformed("data"))?;
            Ok(Account { owner: owner.0, executable, data })
        };
        let encoded_accounts = response.parse_result::<WithContext<Vec<Option<EncodedAccount>>>>()?.value;
        if encoded_accounts.len() != addresses.len() {
            return Err(NodeError::Malformed("value"));
        }
        let pairs = addresses
            .iter()
            .zip(encoded_accounts)
            .map(|(address, account)| Ok((*address, account.map(decode).transpose()?)));
        pairs.collect::<Result<_, _>>().map(Self)
    }

    pub fn fetch(node: &Node, addresses: &[Address]) -> Result<Self, NodeError> {
        let [response] = node.send_batch([Self::build_request(addresses)]);
        Self::from_response(addresses, response)
    }

    pub fn get(&self, address: &Address) -> Option<&Account> {
        self.0.iter().find(|(requested, _)| requested == address)?.1.as_ref()
    }

    /// Rejects a `recipient` from which funds would be unrecoverable. `lamports` is `Some` for a SOL transfer.
    pub fn check_recipient(&self, node: &Node, recipient: &Address, lamports: Option<u64>) -> Result<(), ToolError> {
        match (self.get(recipient), lamports) {
            (Some(account), _) if is_token_program(&account.owner) => bail!(
                Denied,
                RecipientIsTokenAccount,
                "Recipient {recipient} is a token account or mint; funds would be lost. Pass the wallet address."
            ),
            (Some(account), _) if account.executable => {
                bail!(Denied, RecipientNotAWallet, "Recipient {recipient} is a program; funds would be lost.")
            }
            (None, _) if !recipient.is_on_curve() => bail!(
                Denied,
                RecipientNotAWallet,
                "Recipient {recipient} is off-curve and has no account, like a closed or uncreated token account. If \
                 it is a multisig vault, its owners must first fund it with SOL."
            ),
            (None, Some(lamports)) => {
                let rent_minimum =
                    Amount::from_lamports(node.send_request(request!("getMinimumBalanceForRentExemption", [0]))?);
                if lamports < rent_minimum.units() {
                    bail!(
                        Denied,
                        BelowRentMinimum,
                        "Recipient {recipient} is a new account; rent exemption requires at least {rent_minimum} SOL."
                    );
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn parse_mint(&self, address: &Address) -> Result<Mint, ToolError> {
        let account = self.get(address).filter(|account| is_token_program(&account.owner));
        let state = account.and_then(|account| PodStateWithExtensions::<PodMint>::unpack(&account.data).ok());
        let Some((account, state)) = account.zip(state) else {
            bail!(Denied, NotAMint, "{address} is not a mint of the Token or the Token-2022 program on this cluster.");
        };
        let restrictions = [
            (state.get_extension::<NonTransferable>().is_ok(), "is non-transferable"),
            (state.get_extension::<PausableConfig>().is_ok_and(|config| config.paused.into()), "is paused"),
            (transfer_hook::get_program_id(&state).is_some(), "runs a transfer hook"),
        ];
        if let Some((_, restriction)) = restrictions.iter().find(|(present, _)| *present) {
            bail!(Denied, MintNotTransferable, "Mint {address} {restriction}, so a plain transfer would fail.");
        }
        Ok(Mint {
            address: *address,
            program: account.owner,
            decimals: state.base.decimals,
            fees: state.get_extension::<TransferFeeConfig>().ok().copied(),
            scaled: state.get_extension::<ScaledUiAmountConfig>().is_ok()
                || state.get_extension::<InterestBearingConfig>().is_ok(),
        })
    }
}

pub(crate) fn is_token_program(address: &Address) -> bool {
    check_spl_token_program_account(address).is_ok()
}

pub(crate) struct Mint {
    address: Address,
    program: Address,
    pub decimals: u8,
    fees: Option<TransferFeeConfig>,
    scaled: bool,
}

impl Mint {
    /// Returns the mint, token program and transfer fee for `amount` in the current epoch.
    pub fn resolve_token(&self, node: &Node, amount: Amount) -> Result<Token, NodeError> {
        #[derive(Deserialize)]
        struct Epoch {
            epoch: u64,
        }
        let fee = self.fees.map(|fees| {
            let epoch_info: Epoch = node.send_request(request!("getEpochInfo", [{ "commitment": "confirmed" }]))?;
            fees.calculate_epoch_fee(epoch_info.epoch, amount.units()).ok_or(NodeError::Malformed("transferFeeConfig"))
        });
        Ok(Token { mint: self.address, program: self.program, fee: fee.transpose()? })
    }

    pub fn get_scaling_note(&self) -> &'static str {
        if self.scaled { " Wallets show this token scaled by a factor; this amount is before scaling." } else { "" }
    }
}
