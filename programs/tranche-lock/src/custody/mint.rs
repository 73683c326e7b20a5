use anchor_spl::token_2022::spl_token_2022::{
    extension::{BaseStateWithExtensions, ExtensionType, PodStateWithExtensions},
    pod::PodMint,
};

use crate::errors::{VaultError, VaultResult};

pub(super) fn unpack_mint(data: &[u8]) -> VaultResult<PodStateWithExtensions<'_, PodMint>> {
    PodStateWithExtensions::unpack(data).map_err(|_| VaultError::InvalidMint)
}

/// Returns the decimals of the mint in `data`. Fails if an extension could reduce, block or reverse a payout.
pub fn validate_escrow_mint(data: &[u8]) -> VaultResult<u8> {
    let mint = unpack_mint(data)?;
    let extensions = mint.get_extension_types().map_err(|_| VaultError::UnsupportedMintExtension)?;
    extensions.into_iter().try_for_each(check_extension_supported)?;
    Ok(mint.base.decimals)
}

// No supported extension requires space in a token account, so a vault's token account has the base size.
fn check_extension_supported(extension: ExtensionType) -> VaultResult {
    use ExtensionType::*;
    Err(match extension {
        MetadataPointer
        | TokenMetadata
        | GroupPointer
        | TokenGroup
        | GroupMemberPointer
        | TokenGroupMember
        | InterestBearingConfig
        | ScaledUiAmount
        | ConfidentialTransferMint => return Ok(()),
        TransferFeeConfig | ConfidentialTransferFeeConfig => VaultError::MintHasTransferFee,
        TransferHook => VaultError::MintHasTransferHook,
        PermanentDelegate => VaultError::MintHasPermanentDelegate,
        Pausable => VaultError::MintIsPausable,
        DefaultAccountState => VaultError::MintHasDefaultAccountState,
        NonTransferable => VaultError::MintIsNonTransferable,
        MintCloseAuthority => VaultError::MintHasCloseAuthority,
        _ => VaultError::UnsupportedMintExtension,
    })
}
