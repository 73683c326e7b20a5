//! Prints the log lines of the guard, the MCP server and the proxy to stderr.

use log::{LevelFilter, Log, Metadata, Record};
use tranchelock_console::Console;

struct Logger;

pub fn install_logger() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

impl Log for Logger {
    /// Only the guard redacts its records. A dependency's record may contain a secret.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("tranchelock_guard::")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            Console::default().print_progress(&record.args().to_string());
        }
    }

    fn flush(&self) {}
}
