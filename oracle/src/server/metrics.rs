//! Serves the metrics. They use a separate listener, because verdict counts would leak an agent's progress to a
//! sponsor, and queue gauges would leak a run's duration to an agent.

use std::sync::Arc;

use axum::{Router, extract, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};

use crate::{
    service::Service,
    store::{State, StoreError},
};

pub fn build_router(service: Arc<Service>) -> Router {
    Router::new().route("/metrics", get(render_metrics)).with_state(service)
}

async fn render_metrics(extract::State(service): extract::State<Arc<Service>>) -> impl IntoResponse {
    if let Err(error) = update_job_gauges(&service).await {
        service.report_task_failure("count jobs", error);
    }
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], service.metrics.encode_text())
}

async fn update_job_gauges(service: &Service) -> Result<(), StoreError> {
    let mut session = service.store.acquire_session().await?;
    for state in [State::Queued, State::Running, State::Held, State::Ready] {
        let count = session.as_reader().list_job_ids(state).await?.len();
        service.metrics.jobs.get_or_create(&[("state", <&str>::from(state).into())]).set(count as i64);
    }
    Ok(())
}
