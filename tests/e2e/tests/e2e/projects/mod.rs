//! Tests project suites through `suite from-git`, `suite check` and `tranchelock-oracle grade`.

mod blinding;
mod cheats;
mod classification;
mod fixture;
mod frameworks;
mod import;
mod isolation;
