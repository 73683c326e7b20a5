//! An HTTP reverse proxy for an oracle that can modify response bodies.

use std::sync::{Arc, Mutex};

use axum::{Router, body::to_bytes, extract::Request};
use tokio::{net::TcpListener, runtime::Runtime};

pub struct Relay {
    pub url: String,
    methods: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

impl Relay {
    /// Replaces `from` with `to` in the response body of each request whose URL path contains `path`.
    pub fn start(oracle_url: &str, path: &'static str, from: &str, to: &str) -> Self {
        let (runtime, methods) = (Runtime::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (oracle_url, from, to, recorded_methods) =
            (oracle_url.to_owned(), from.to_owned(), to.to_owned(), methods.clone());
        let forward_request = async move |request: Request| {
            let (head, body) = request.into_parts();
            recorded_methods.lock().unwrap().push(head.method.to_string());
            let request = tranchelock_http::create_client_builder()
                .build()
                .unwrap()
                .request(head.method, format!("{oracle_url}{}", head.uri));
            let response = request.headers(head.headers).body(to_bytes(body, usize::MAX).await.unwrap()).send().await;
            let response = response.unwrap();
            let (status, text) = (response.status(), response.text().await.unwrap());
            (status, if head.uri.path().contains(path) { text.replace(&from, &to) } else { text })
        };
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, Router::new().fallback(forward_request)).await });
        Self { url, methods, _runtime: runtime }
    }

    pub fn has_received_upload(&self) -> bool {
        self.methods.lock().unwrap().iter().any(|method| method == "PUT")
    }
}
