/// The category of a [`ToolError`], which determines how the caller can recover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolErrorKind {
    /// The owner's policy or the on-chain state forbids the operation.
    Denied,
    /// An argument or a config value is invalid.
    BadInput,
    /// The RPC request failed; a retry may succeed.
    Unknown,
}

/// A tool call's error. A model reads `message`, so it contains no text from the config or the RPC node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    pub kind: ToolErrorKind,
    pub code: &'static str,
    pub message: String,
}

/// Embeds `<kind:name>` in the data section of every component that can reach this use of `name`. The linker removes
/// unreachable tags, so the custody proof can list each binary's error codes, config keys and RPC methods.
macro_rules! tagged {
    ($kind:literal, $name:expr) => {
        const { $crate::error::strip_tag(concat!("<", $kind, ":", $name, ">"), $kind.len()) }
    };
}

pub(crate) const fn strip_tag(tag: &'static str, kind_length: usize) -> &'static str {
    let rest = tag.split_at(kind_length + 2).1;
    rest.split_at(rest.len() - 1).0
}

macro_rules! tool_error {
    ($kind:ident, $code:ident, $($message:tt)+) => {
        $crate::ToolError {
            kind: $crate::ToolErrorKind::$kind,
            code: tagged!("refusal", stringify!($code)),
            message: format!($($message)+),
        }
    };
}

macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err(tool_error!($($arguments)+))
    };
}
