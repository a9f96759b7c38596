//! Tests that need only an API server. Run them with `e2e/run.sh api FILTER`.
#![allow(clippy::unwrap_used)]

mod admission;
mod alerts;
mod cannot_start;
mod command_line;
mod cron;
mod faulty_api;
mod gitops;
mod harness;
mod installation;
mod issuer_pods;
mod notifications;
mod pools;
mod tenants;
mod workflows;
