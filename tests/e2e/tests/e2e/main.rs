//! Every end-to-end test, in one binary.

mod architecture;
mod completions;
mod demo;
mod desk;
mod grading;
mod guard;
mod interface;
mod manual;
mod money;
mod projects;
mod released;
mod service;
mod threat_model;
