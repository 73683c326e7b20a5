use std::time::Instant;

use serde_json::{Map, Value};

/// A benchmark's output: one flat JSON object whose keys include the unit.
#[derive(Default)]
pub struct BenchmarkResults(Map<String, Value>);

pub fn measure_ms<T>(operation: impl FnOnce() -> T) -> f64 {
    let start_time = Instant::now();
    operation();
    start_time.elapsed().as_secs_f64() * 1000.0
}

impl BenchmarkResults {
    pub fn record_value(&mut self, name: &str, value: f64) {
        self.0.insert(name.into(), ((value * 100.0).round() / 100.0).into());
    }

    pub fn record_median(&mut self, name: &str, samples: impl IntoIterator<Item = f64>) -> f64 {
        let mut samples: Vec<_> = samples.into_iter().collect();
        samples.sort_by(f64::total_cmp);
        self.record_value(name, samples[samples.len() / 2]);
        samples[samples.len() / 2]
    }

    pub fn print(self) {
        println!("{}", Value::Object(self.0));
    }
}
