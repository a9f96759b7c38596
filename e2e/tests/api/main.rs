//! Tests that need only an API server. Run them with `e2e/run.sh api FILTER`.

mod harness;
