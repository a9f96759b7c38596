//! Tests with real pods. Run them with `e2e/run.sh pods FILTER`.

#![cfg(test)]

mod across_runs;
mod changes;
mod crawl;
mod dashboard;
mod frontier;
mod limits;
mod listed;
mod logs;
mod nights;
mod node_loss;
mod notifications;
mod operator_restarts;
mod outcomes;
mod secrets;
mod slot_restarts;
mod stage;
mod upgrade;
mod whole_cluster;
