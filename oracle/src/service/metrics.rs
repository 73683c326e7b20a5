//! The Prometheus metrics of a service.

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    pub requests: Family<Labels<3>, Counter>,
    pub request_seconds: Histogram,
    pub verdicts: Family<Labels<2>, Counter>,
    pub requeued_jobs: Counter,
    pub task_failures: Family<Labels<1>, Counter>,
    pub jobs: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("tranchelock"),
            requests: Family::default(),
            request_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            verdicts: Family::default(),
            requeued_jobs: Counter::default(),
            task_failures: Family::default(),
            jobs: Family::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("requests", "HTTP requests served", metrics.requests.clone());
        registry.register(
            "request_seconds",
            "Request latency, including long polling",
            metrics.request_seconds.clone(),
        );
        registry.register("verdicts", "Verdicts published", metrics.verdicts.clone());
        registry.register("lost_jobs", "Jobs requeued after a lease expired", metrics.requeued_jobs.clone());
        registry.register("faults", "Background task failures, which are retried", metrics.task_failures.clone());
        registry.register("jobs", "Jobs without a published verdict", metrics.jobs.clone());
        metrics
    }

    /// Returns every metric in the OpenMetrics text format.
    pub fn encode_text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
