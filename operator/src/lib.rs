//! The Kubernetes controllers: watch, decide, build pods and write status.
//!
//! Start with `run`, which wires the watches to the three controllers `workflow`, `cron` and `issuer`. `controller` has
//! what they share, and `queue`, `fair_share` and `served` keep one namespace from holding up another.

mod context;
mod controller;
mod cron;
mod error;
mod fair_share;
mod issuer;
mod leader;
mod metrics;
mod notify;
pub mod pod;
mod queue;
mod recorder;
mod run;
mod served;
mod settings;
mod status;
mod stored;
mod watch;
mod workflow;

pub use context::Context;
pub use error::Error;
pub use run::run;
pub use settings::*;
