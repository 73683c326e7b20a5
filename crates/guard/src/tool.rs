/// A tool that the config's `tools` key can enable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum GuardTool {
    GetAllowance,
    CheckPayment,
    ProposePayment,
    GetPayment,
    GetTrancheVault,
    SubmitWork,
    ReleaseTranche,
}

impl GuardTool {
    pub fn uses_spend_vault(self) -> bool {
        matches!(self, Self::GetAllowance | Self::ProposePayment | Self::GetPayment)
    }

    pub fn signs_for_tranche_vault(self) -> bool {
        matches!(self, Self::SubmitWork | Self::ReleaseTranche)
    }
}
