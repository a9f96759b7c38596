//! Sluice's objects and their jobs as people look at them, for the commands and the dashboard alike, on a cluster or in
//! a local run's storage. Start with [`Location`], which finds and watches an [`Object`] and opens its storage.
//! [`attempts`] and [`logs`] go from a Workflow to its jobs, and [`slots`] and [`delivery`] from an issuer to what it
//! has stored. [`tasks`] and [`issuers`] say where each task, part and slot stands.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod attempt_view;
pub mod attempts;
pub mod delivery;
pub mod history;
pub mod issuers;
mod location;
pub mod logs;
mod object;
mod phase;
mod reference;
pub mod saved;
pub mod slots;
pub mod task_table;
pub mod tasks;
pub mod topology;
pub mod trace;

pub use location::{Change, Cluster, Location, decode};
pub use object::{Object, status_of};
pub use phase::Phase;
pub use reference::{Kind, Reference, Subject, checked_name};
