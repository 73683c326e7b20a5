//! Measures the verification and export of a large audit log, without an RPC node.

use ed25519_dalek::SigningKey;
use tranchelock_e2e::{BenchmarkResults, measure_ms};

use crate::shared::fixtures::{HomeDirectory, SUPPLIER};

pub fn measure_audit_commands(results: &mut BenchmarkResults) {
    let home = HomeDirectory::new().with_standalone_guard("");
    home.check_payment("1", SUPPLIER, "1");
    let template_entries = home.export_entries();
    for count in [3_000, 30_000] {
        let entries: Vec<_> = template_entries.iter().cycle().take(count).cloned().collect();
        let log = home.forge_log(&SigningKey::from_bytes(&[1; 32]), &entries);
        let mut measure_command = |name: &str, arguments: &[&str]| {
            let run = |run| {
                let arguments: Vec<_> =
                    arguments.iter().map(|word| word.replace('#', &format!("{count}-{run}"))).collect();
                let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
                measure_ms(|| assert_eq!(home.run_cli(&arguments).assert_success()["entries"], count))
            };
            results.record_median(&format!("guard_audit_{name}_{count}_entries_ms"), (0..3).map(run));
        };
        measure_command("verify", &["audit", "verify", &log]);
        measure_command("export_csv", &["audit", "export", &log, "--output", "#.csv"]);
        measure_command("export_json", &["audit", "export", &log, "--output", "#.json"]);
        measure_command("verify_export", &["audit", "verify", "#.json"]);
    }
}
