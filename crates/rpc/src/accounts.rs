//! Fetches and decodes accounts from an RPC node.

use serde_json::json;
use solana_account::Account;
use solana_account_decoder_client_types::{UiAccount, UiAccountEncoding, UiDataSliceConfig};
use solana_clock::Clock;
use solana_pubkey::Pubkey;
use solana_rpc_client_api::{
    config::{RpcAccountInfoConfig, RpcProgramAccountsConfig, RpcTokenAccountsFilter},
    filter::{Memcmp, RpcFilterType},
    response::{Response, RpcKeyedAccount},
};
use solana_sdk_ids::sysvar;

use crate::{Result, RpcClient};

/// `getMultipleAccounts` accepts 100 addresses, one of which is the Clock sysvar.
const MAX_ACCOUNTS_PER_REQUEST: usize = 99;

/// Accounts and the Clock sysvar, read at `slot`.
pub struct AccountSnapshot {
    pub slot: u64,
    /// The Clock sysvar's Unix timestamp, against which the program checks expiry.
    pub unix_time: i64,
    pub accounts: Vec<Option<Account>>,
}

impl RpcClient {
    /// Fetches the rent-exempt minimum for `data_len` bytes. The cluster can change it, so it is not a constant.
    pub async fn fetch_rent_minimum(&self, data_len: usize) -> Result<u64> {
        self.send_request("getMinimumBalanceForRentExemption", |client| {
            client.get_minimum_balance_for_rent_exemption(data_len)
        })
        .await
    }

    /// Fetches `addresses` and the Clock sysvar. Up to 99 accounts are read at one slot; more need several requests.
    pub async fn fetch_snapshot(&self, addresses: &[Pubkey]) -> Result<AccountSnapshot> {
        let mut batches = addresses.chunks(MAX_ACCOUNTS_PER_REQUEST);
        let mut snapshot = self.fetch_account_batch(batches.next().unwrap_or_default()).await?;
        for batch in batches {
            snapshot.accounts.extend(self.fetch_account_batch(batch).await?.accounts);
        }
        Ok(snapshot)
    }

    pub async fn fetch_accounts<const N: usize>(&self, addresses: [Pubkey; N]) -> Result<[Option<Account>; N]> {
        let mut accounts = self.fetch_snapshot(&addresses).await?.accounts.into_iter();
        Ok(addresses.map(|_| accounts.next().flatten()))
    }

    pub async fn fetch_unix_time(&self) -> Result<i64> {
        Ok(self.fetch_snapshot(&[]).await?.unix_time)
    }

    /// Like [`Self::fetch_accounts`], but each account has only the first `length` bytes of its data.
    pub async fn fetch_account_headers<const N: usize>(
        &self,
        addresses: [Pubkey; N],
        length: usize,
    ) -> Result<[Option<Account>; N]> {
        let data_slice = Some(UiDataSliceConfig { offset: 0, length });
        let mut accounts = self.fetch_multiple_accounts(&addresses, data_slice).await?.into_iter();
        Ok(addresses.map(|_| accounts.next().flatten()))
    }

    /// Fetches the accounts of `program_id` whose data has each `(offset, bytes)` of `filters`.
    pub async fn fetch_program_accounts(
        &self,
        program_id: &Pubkey,
        filters: &[(usize, &[u8])],
    ) -> Result<Vec<(Pubkey, Account)>> {
        let filters =
            filters.iter().map(|&(offset, bytes)| RpcFilterType::Memcmp(Memcmp::new_base58_encoded(offset, bytes)));
        let config = RpcProgramAccountsConfig {
            filters: Some(filters.collect()),
            account_config: self.build_account_config(),
            ..Default::default()
        };
        let accounts = self
            .send_request("getProgramAccounts", |client| client.get_program_ui_accounts_with_config(program_id, config))
            .await?;
        accounts.iter().map(|(address, account)| Ok((*address, self.decode_account(account)?))).collect()
    }

    pub async fn fetch_token_accounts(&self, owner: &Pubkey, mint: &Pubkey) -> Result<Vec<(Pubkey, Account)>> {
        // The Solana client's own function requests `jsonParsed` data, which cannot be converted to bytes.
        let params =
            json!([owner.to_string(), RpcTokenAccountsFilter::Mint(mint.to_string()), self.build_account_config()]);
        let response: Response<Vec<RpcKeyedAccount>> = self.call_rpc("getTokenAccountsByOwner", params).await?;
        let decode_entry = |RpcKeyedAccount { pubkey, account }: &RpcKeyedAccount| {
            let address = pubkey.parse().map_err(|_| {
                self.build_unavailable_error(&format!(
                    "the response contains a malformed account address for owner {owner}"
                ))
            })?;
            Ok((address, self.decode_account(account)?))
        };
        response.value.iter().map(decode_entry).collect()
    }

    async fn fetch_account_batch(&self, addresses: &[Pubkey]) -> Result<AccountSnapshot> {
        let mut accounts = self.fetch_multiple_accounts(&[addresses, &[sysvar::clock::ID]].concat(), None).await?;
        let clock = accounts.pop().flatten().and_then(|clock| bincode::deserialize::<Clock>(&clock.data).ok());
        let clock = clock
            .ok_or_else(|| self.build_unavailable_error("the getMultipleAccounts response omits the Clock sysvar"))?;
        Ok(AccountSnapshot { slot: clock.slot, unix_time: clock.unix_timestamp, accounts })
    }

    async fn fetch_multiple_accounts(
        &self,
        addresses: &[Pubkey],
        data_slice: Option<UiDataSliceConfig>,
    ) -> Result<Vec<Option<Account>>> {
        let config = RpcAccountInfoConfig { data_slice, ..self.build_account_config() };
        let response = self
            .send_request("getMultipleAccounts", |client| {
                client.get_multiple_ui_accounts_with_config(addresses, config)
            })
            .await?;
        if response.value.len() != addresses.len() {
            return Err(self.build_unavailable_error(&format!(
                "the getMultipleAccounts response omits a requested account: expected {}, got {}",
                addresses.len(),
                response.value.len()
            )));
        }
        response
            .value
            .iter()
            .map(|account| account.as_ref().map(|account| self.decode_account(account)).transpose())
            .collect()
    }

    fn build_account_config(&self) -> RpcAccountInfoConfig {
        RpcAccountInfoConfig {
            encoding: Some(UiAccountEncoding::Base64),
            commitment: Some(self.commitment),
            ..Default::default()
        }
    }

    fn decode_account(&self, account: &UiAccount) -> Result<Account> {
        account.to_account().ok_or_else(|| {
            self.build_unavailable_error(
                "the response contains malformed account data; expected base64 `data` and a base58 `owner`",
            )
        })
    }
}
