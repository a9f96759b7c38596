//! Tests of the `sluice` binary, as a user runs it.
#![allow(clippy::unwrap_used)]

mod harness;
mod lint;
