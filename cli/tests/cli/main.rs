//! Tests of the `sluice` binary, as a user runs it.
#![allow(clippy::unwrap_used)]

mod at_end;
mod changes;
mod checks;
mod dashboard;
mod examples;
mod first_minute;
mod formats;
mod harness;
mod ids;
mod inspect;
mod issuer;
mod issuer_data;
mod lint;
mod neighbours;
mod notify;
mod pipelet;
mod pools;
mod prune;
mod released;
mod resume;
mod run;
mod runner;
mod standing;
mod task_checks;
mod task_input;
