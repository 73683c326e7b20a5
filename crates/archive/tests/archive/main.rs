#![cfg(unix)]

mod archive;
mod delta;
mod dependencies;
mod fixture;
mod links;
mod packing;
mod repository;
mod working_copy;
