//! The program in a pod: it supervises a job, serves an issuer slot, or sends a notification. Start with `job`, `slot`
//! and [`Supervisor`].

mod install;
mod job;
mod memory_guard;
mod messages;
mod notify;
mod slot;
mod stop;
mod supervisor;

pub use install::install;
pub use job::{run_issuer_task, run_job};
pub use notify::{notify, run_notify};
pub use slot::run_slot;
pub use supervisor::{GiveUp, OUTAGE_LIMIT, Supervisor};

/// Why a runner could not do its work. The message names the cause and the way out.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// For `map_err`: says what was being done.
    fn during<E: std::fmt::Display>(what: impl std::fmt::Display) -> impl FnOnce(E) -> Self {
        move |error| Self(format!("{what}: {error}"))
    }
}
