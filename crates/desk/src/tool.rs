use serde_json::{Value, json};

use crate::{
    NONCE_STATUS, Object, PAYMENT_WATCH, SPL_TRANSFER_BUILD, ToolError, Transport,
    field::{Parameter, check_config_keys},
};

pub static TOOLS: [&Tool; 3] = [&SPL_TRANSFER_BUILD, &PAYMENT_WATCH, &NONCE_STATUS];

const MAX_INPUT_BYTES: usize = 1 << 20;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub(crate) parameters: &'static [Parameter],
    pub(crate) config_keys: &'static [&'static str],
    pub(crate) run: fn(arguments: &Object, config: &Object, &dyn Transport) -> Result<Value, ToolError>,
}

impl Tool {
    /// Builds the JSON Schema of the arguments, with `additionalProperties: false`.
    pub fn build_schema(&self) -> Object {
        let (mut properties, mut required) = (Object::new(), Vec::new());
        for parameter in self.parameters {
            properties.insert(parameter.name.into(), json!({ "type": "string", "description": parameter.description }));
            required.extend(parameter.required.then_some(parameter.name));
        }
        let mut schema = Object::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), properties.into());
        schema.insert("required".into(), required.into());
        schema.insert("additionalProperties".into(), false.into());
        schema
    }

    /// `arguments` is untrusted model input; `config` is the owner's.
    pub fn call(&self, arguments: &Object, config: &Object, transport: &dyn Transport) -> Result<Value, ToolError> {
        (self.run)(arguments, config, transport)
    }

    /// Calls the tool with `input`, one JSON object of arguments in which the host has set `__config`.
    pub fn call_as_plugin(&self, input: &str, transport: &dyn Transport) -> Result<Value, ToolError> {
        let parsed = (input.len() <= MAX_INPUT_BYTES).then(|| serde_json::from_slice(input.as_bytes()));
        let Some(Ok(Value::Object(input))) = parsed else {
            bail!(BadInput, InvalidArgument, "The arguments must be one JSON object of at most 1 MiB.");
        };
        let (host_fields, arguments): (Object, Object) = input.into_iter().partition(|(key, _)| key == "__config");
        self.call(&arguments, host_fields.values().find_map(Value::as_object).unwrap_or(&Object::new()), transport)
    }

    /// Returns the entries of `shared` that this tool reads. Rejects a key that none of the three tools reads.
    pub fn extract_config(&self, shared: &Object) -> Result<Object, ToolError> {
        // The builder's config keys are a superset of the other tools' keys.
        check_config_keys(shared, SPL_TRANSFER_BUILD.config_keys)?;
        let mut tool_config = shared.clone();
        tool_config.retain(|key, _| self.config_keys.contains(&key.as_str()));
        Ok(tool_config)
    }
}
