//! Mint and token account fixtures, created by the SPL Token and Token-2022 programs.

use anchor_spl::token_2022::spl_token_2022::{
    extension::{self, ExtensionType},
    instruction::{self as token, AuthorityType},
    state::{Account, AccountState, Mint},
};
use solana_instruction::Instruction;
use solana_keypair::Keypair;
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use solana_system_interface::instruction::{create_account, transfer};
use tranchelock_sdk::asset::build_create_account;
use tranchelock_types::{Asset, Cluster};

use crate::TestContext;

impl TestContext {
    pub fn create_mint(&self, token_program: Pubkey, extensions: &[ExtensionType]) -> Asset {
        let (mint, issuer) = (self.generate_keypair(), self.issuer.pubkey());
        let (address, space) = (mint.pubkey(), ExtensionType::try_calculate_account_len::<Mint>(extensions).unwrap());
        let mut instructions =
            vec![create_account(&issuer, &address, self.get_rent_minimum(space), space as u64, &token_program)];
        instructions
            .extend(extensions.iter().map(|&extension| build_initialize_extension(extension, &address, issuer)));
        instructions.push(token::initialize_mint2(&token_program, &address, &issuer, Some(&issuer), 6).unwrap());
        self.assert_succeeds(&instructions, &[&self.issuer, &mint]);
        Asset::from_mint(tranchelock_types::Mint { address, token_program }, 6, Cluster::Localnet)
    }

    /// Mints `amount` to `wallet`'s associated token account, and creates it if missing. Does nothing for SOL.
    pub fn mint_to(&self, asset: &Asset, wallet: &Pubkey, amount: u64) {
        if let Some(create) = build_create_account(asset, &self.issuer.pubkey(), wallet) {
            self.assert_succeeds(
                &[create, self.build_mint_to_instruction(asset, &asset.derive_account_address(wallet), amount)],
                &[&self.issuer],
            );
        }
    }

    /// Credits `amount` of the asset directly to `account`, without invoking the program.
    pub fn credit_account(&self, account: &Pubkey, amount: u64) {
        let instruction = self.asset.mint.map_or_else(
            || transfer(&self.issuer.pubkey(), account, amount),
            |_| self.build_mint_to_instruction(&self.asset, account, amount),
        );
        self.assert_succeeds(&[instruction], &[&self.issuer]);
    }

    /// Creates a non-associated token account that `holder` owns.
    pub fn create_auxiliary_account(&self, holder: &Pubkey) -> Pubkey {
        let (account, mint) = (self.generate_keypair(), self.asset.mint.unwrap());
        let space = ExtensionType::try_calculate_account_len::<Account>(&[]).unwrap();
        let create = create_account(
            &self.issuer.pubkey(),
            &account.pubkey(),
            self.get_rent_minimum(space),
            space as u64,
            &mint.token_program,
        );
        let initialize =
            token::initialize_account3(&mint.token_program, &account.pubkey(), &mint.address, holder).unwrap();
        self.assert_succeeds(&[create, initialize], &[&self.issuer, &account]);
        account.pubkey()
    }

    /// Sets the owner of `holder`'s associated token account to `new_owner`. Only SPL Token allows this.
    pub fn reassign_account_owner(&self, holder: &Keypair, new_owner: &Pubkey) {
        let (account, program) = (self.asset.derive_account_address(&holder.pubkey()), anchor_spl::token::ID);
        self.assert_succeeds(
            &[token::set_authority(
                &program,
                &account,
                Some(new_owner),
                AuthorityType::AccountOwner,
                &holder.pubkey(),
                &[],
            )
            .unwrap()],
            &[holder],
        );
    }

    /// Burns the balance of `holder`'s associated token account and closes it.
    pub fn close_account(&self, holder: &Keypair) {
        let (mint, wallet) = (self.asset.mint.unwrap(), holder.pubkey());
        let account = self.asset.derive_account_address(&wallet);
        let burn =
            token::burn(&mint.token_program, &account, &mint.address, &wallet, &[], self.get_asset_balance(&account));
        let close = token::close_account(&mint.token_program, &account, &wallet, &wallet, &[]);
        self.assert_succeeds(&[burn.unwrap(), close.unwrap()], &[holder]);
    }

    pub fn set_account_frozen(&self, account: &Pubkey, frozen: bool) {
        let (mint, build_instruction) =
            (self.asset.mint.unwrap(), if frozen { token::freeze_account } else { token::thaw_account });
        self.assert_succeeds(
            &[build_instruction(&mint.token_program, account, &mint.address, &self.issuer.pubkey(), &[]).unwrap()],
            &[&self.issuer],
        );
    }

    fn build_mint_to_instruction(&self, asset: &Asset, account: &Pubkey, amount: u64) -> Instruction {
        let mint = asset.mint.unwrap();
        token::mint_to(&mint.token_program, &mint.address, account, &self.issuer.pubkey(), &[], amount).unwrap()
    }
}

fn build_initialize_extension(extension_type: ExtensionType, mint: &Pubkey, issuer: Pubkey) -> Instruction {
    use ExtensionType::*;
    let (program, authority) = (&anchor_spl::token_2022::ID, Some(issuer));
    match extension_type {
        TransferFeeConfig => extension::transfer_fee::instruction::initialize_transfer_fee_config(
            program,
            mint,
            None,
            None,
            100,
            u64::MAX,
        ),
        TransferHook => extension::transfer_hook::instruction::initialize(program, mint, authority, None),
        PermanentDelegate => token::initialize_permanent_delegate(program, mint, &issuer),
        Pausable => extension::pausable::instruction::initialize(program, mint, &issuer),
        DefaultAccountState => extension::default_account_state::instruction::initialize_default_account_state(
            program,
            mint,
            &AccountState::Initialized,
        ),
        NonTransferable => token::initialize_non_transferable_mint(program, mint),
        MintCloseAuthority => token::initialize_mint_close_authority(program, mint, Some(&issuer)),
        MetadataPointer => extension::metadata_pointer::instruction::initialize(program, mint, authority, Some(*mint)),
        GroupPointer => extension::group_pointer::instruction::initialize(program, mint, authority, Some(*mint)),
        GroupMemberPointer => {
            extension::group_member_pointer::instruction::initialize(program, mint, authority, Some(*mint))
        }
        InterestBearingConfig => {
            extension::interest_bearing_mint::instruction::initialize(program, mint, authority, 500)
        }
        ScaledUiAmount => extension::scaled_ui_amount::instruction::initialize(program, mint, authority, 2.0),
        ConfidentialTransferMint => {
            extension::confidential_transfer::instruction::initialize_mint(program, mint, authority, true, None)
        }
        other => panic!("no fixture for mint extension {other:?}"),
    }
    .unwrap()
}
