use std::io::{self, Write};

use crate::{AuditError, Source, VERSION};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Format {
    /// The complete log, which can be verified without the database.
    Json,
    /// One row for each entry, for a spreadsheet.
    Csv,
}

/// The `body` fields that are exported as separate CSV columns.
const COLUMNS: [&str; 8] = ["vault", "id", "to", "amount", "asset", "decision", "verdict", "transaction"];

/// Writes the log to `output` without verifying it, and returns the entry count.
pub async fn export_log(source: &mut Source, format: Format, mut output: impl Write) -> Result<u64, AuditError> {
    let mut entry_count = 0;
    match format {
        Format::Json => {
            write!(output, r#"{{"version":{VERSION},"head":{},"entries":["#, serde_json::to_string(source.head())?)?;
            while let Some(entry) = source.read_next_entry().await? {
                write!(output, "{}\n{}", if entry_count == 0 { "" } else { "," }, serde_json::to_string(&entry)?)?;
                entry_count += 1;
            }
            writeln!(output, "\n]}}")?;
            output.flush()?;
        }
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(output);
            let header = ["sequence", "time", "kind"].iter().chain(&COLUMNS).chain(&["body", "hash"]);
            writer.write_record(header).map_err(io::Error::from)?;
            while let Some(entry) = source.read_next_entry().await? {
                let body: serde_json::Value = entry.parse_body()?;
                let sequence = entry.sequence.to_string();
                let fields = COLUMNS.map(|name| body[name].as_str().unwrap_or_default());
                let row = [&*sequence, &entry.time, &entry.kind].into_iter().chain(fields);
                writer
                    .write_record(row.chain([entry.body.get(), &entry.hash]).map(escape_csv_cell))
                    .map_err(io::Error::from)?;
                entry_count += 1;
            }
            writer.flush()?;
        }
    }
    Ok(entry_count)
}

/// Prevents CSV injection: prefixes `text` with an apostrophe if a spreadsheet would evaluate it as a formula.
fn escape_csv_cell(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
