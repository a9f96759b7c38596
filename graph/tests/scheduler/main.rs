//! The scheduler and its templates, driven as the operator and a local run drive them.
#![allow(clippy::unwrap_used)]

mod driver;
mod issuers;
mod passes;
mod pools;
mod properties;
mod rules;
mod runs;
mod templates;
mod validation;
