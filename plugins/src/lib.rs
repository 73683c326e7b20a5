//! Adapts a desk tool to ZeroClaw's plugin interface.

mod http;

pub mod bindings {
    wit_bindgen::generate!({
        world: "tool-plugin",
        pub_export_macro: true,
        default_bindings_module: "tranchelock_plugins::bindings",
    });
}

use std::marker::PhantomData;

use bindings::exports::zeroclaw::plugin::{plugin_info, tool};
pub use tranchelock_desk as desk;

pub trait ToolSelector {
    const TOOL: &'static desk::Tool;
}

pub struct Plugin<C>(PhantomData<C>);

/// Exports one of the desk's tools. The other two are not linked.
#[macro_export]
macro_rules! component {
    ($tool:ident) => {
        struct SelectedTool;

        impl $crate::ToolSelector for SelectedTool {
            const TOOL: &'static $crate::desk::Tool = &$crate::desk::$tool;
        }

        type Component = $crate::Plugin<SelectedTool>;
        $crate::bindings::export!(Component);
    };
}

impl<C: ToolSelector> plugin_info::Guest for Plugin<C> {
    fn plugin_name() -> String {
        C::TOOL.name.replace('_', "-")
    }

    fn plugin_version() -> String {
        env!("CARGO_PKG_VERSION").into()
    }
}

impl<C: ToolSelector> tool::Guest for Plugin<C> {
    fn name() -> String {
        C::TOOL.name.into()
    }

    fn description() -> String {
        C::TOOL.description.into()
    }

    fn parameters_schema() -> String {
        desk::to_json(&C::TOOL.build_schema().into())
    }

    // Return a tool error as a `ToolResult` for the model to read. The host treats `Err` as a plugin failure.
    fn execute(input: String) -> Result<tool::ToolResult, String> {
        Ok(match C::TOOL.call_as_plugin(&input, &http::WasiHttp) {
            Ok(response) => tool::ToolResult { success: true, output: desk::to_json(&response), error: None },
            Err(tool_error) => {
                let error = Some(format!("{}: {tool_error}", tool_error.code));
                tool::ToolResult { success: false, output: String::new(), error }
            }
        })
    }
}
