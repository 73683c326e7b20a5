mod build;
mod fixtures;
mod host;
mod node;
mod nonce;
mod plugins;
mod scenario;
mod watch;
