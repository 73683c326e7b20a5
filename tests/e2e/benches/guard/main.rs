//! Measures gate 1, the proxy, and each guard command and tool, at 1x and 10x the typical size.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/e2e/guard"]
mod shared {
    pub mod client;
    pub mod fixtures;
}
mod audit;
mod gate;
mod proxy;
mod tools;

use tranchelock_e2e::BenchmarkResults;
use tranchelock_rpc::Signer;

fn generate_address() -> String {
    Signer::generate().address().to_string()
}

/// Generates an address followed by random words, so that the index does not benefit from repetition.
fn generate_random_text(byte_count: usize) -> String {
    let mut state = u64::from_le_bytes(Signer::generate().address().to_bytes()[..8].try_into().unwrap()) | 1;
    let mut text = format!("{} ", generate_address());
    while text.len() < byte_count {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        text.extend(state.to_le_bytes().iter().take(2 + state as usize % 7).map(|byte| char::from(b'a' + byte % 26)));
        text.push(' ');
    }
    text
}

fn main() {
    let mut results = BenchmarkResults::default();
    gate::measure_decisions(&mut results, "100k_payments_10mb", 100_000, 10);
    gate::measure_decisions(&mut results, "1m_payments_100mb", 1_000_000, 100);
    audit::measure_audit_commands(&mut results);
    proxy::measure_tool_calls(&mut results);
    proxy::measure_tool_listing(&mut results);
    tools::measure_setup(&mut results);
    tools::measure_spending(&mut results);
    tools::measure_earning(&mut results);
    results.print();
}
