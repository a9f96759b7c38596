//! The Kubernetes controllers: watch, decide, build pods and write status.

mod context;
mod controller;
mod cron;
mod error;
mod issuer;
mod leader;
mod metrics;
mod notify;
pub mod pod;
mod run;
mod settings;
mod status;
mod watch;
mod workflow;

pub use context::Context;
pub use error::Error;
pub use run::run;
pub use settings::*;
