//! Extracts the imports, exports and constants of a WebAssembly component.

use std::collections::BTreeSet;

use anyhow::Result;
use regex::bytes::Regex;
use wasmparser::{KnownCustom, Operator, Parser, Payload};

#[derive(Default)]
pub struct Component {
    /// The top-level imports, which are the only host interfaces available to nested modules.
    pub imports: BTreeSet<String>,
    pub exports: BTreeSet<String>,
    /// The concatenated data segments of all modules.
    pub data: Vec<u8>,
    /// The concatenated little-endian operands of all constant instructions.
    pub immediates: Vec<u8>,
    /// The rustc versions listed in `producers` sections.
    pub compilers: BTreeSet<String>,
}

impl Component {
    pub fn parse(wasm: &[u8]) -> Result<Self> {
        let (mut component, mut depth) = (Self::default(), 0);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentImportSection(imports) if depth == 1 => {
                    for import in imports {
                        component.imports.insert(import?.name.full_name().into());
                    }
                }
                Payload::ComponentExportSection(exports) if depth == 1 => {
                    for export in exports {
                        component.exports.insert(export?.name.full_name().into());
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        component.data.extend(segment?.data);
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    for operator in body.get_operators_reader()? {
                        component.record_immediate(operator?);
                    }
                }
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        for operator in global?.init_expr.get_operators_reader() {
                            component.record_immediate(operator?);
                        }
                    }
                }
                Payload::CustomSection(section) => {
                    let KnownCustom::Producers(fields) = section.as_known() else { continue };
                    for field in fields {
                        let tools = field?.values.into_iter().collect::<Result<Vec<_>, _>>()?;
                        let compilers = tools.iter().filter(|tool| tool.name == "rustc");
                        component.compilers.extend(compilers.map(|rustc| rustc.version.to_owned()));
                    }
                }
                _ => {}
            }
        }
        Ok(component)
    }

    fn record_immediate(&mut self, operator: Operator) {
        match operator {
            Operator::I32Const { value } => self.immediates.extend(value.to_le_bytes()),
            Operator::I64Const { value } => self.immediates.extend(value.to_le_bytes()),
            Operator::F32Const { value } => self.immediates.extend(value.bits().to_le_bytes()),
            Operator::F64Const { value } => self.immediates.extend(value.bits().to_le_bytes()),
            Operator::V128Const { value } => self.immediates.extend(value.bytes()),
            _ => {}
        }
    }

    /// Lists the names that the desk's `tagged!` macro embedded in `data` as `<kind:name>`.
    pub fn list_tags(&self, kind: &str) -> Result<BTreeSet<String>> {
        let tag = Regex::new(&format!("<{kind}:([[:word:]]+)>"))?;
        Ok(tag.captures_iter(&self.data).map(|captures| String::from_utf8_lossy(&captures[1]).into_owned()).collect())
    }
}
