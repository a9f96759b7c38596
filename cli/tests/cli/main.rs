//! Tests of the `sluice` binary, as a user runs it.
#![allow(clippy::unwrap_used)]

mod examples;
mod harness;
mod lint;
mod resume;
mod run;
