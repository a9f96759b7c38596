//! An issuer's settings. A [`PipelineSpec`] is what a user wrote, validating it gives a [`Pipeline`], and
//! [`PipelineSpec::slots`] gives what each pod runs.
//!
//! The sections that leave no choice open, such as [`Output`], are the same types in the API and in the engine. Their
//! doc comments are the field reference, and their fields are released.

mod changes;
mod dedupe;
mod expression;
mod input;
mod output;
mod pipeline;
mod publishing;
mod reading;
mod rejects;
mod rules;
mod seeds;
mod slots;
mod steps;
mod table;

pub use changes::{Change, Changes};
pub use dedupe::{AlsoLoad, DAYS_VARIABLE, Dedupe};
pub(crate) use expression::expression;
pub use expression::parse_expression;
pub(crate) use input::check_backoff;
pub use input::{FilesInput, IdleBackoff, Input, InputKind, InputSpec, JobTarget, JobsInput};
pub use output::{Format, Output, Stamp};
pub use pipeline::{Pipeline, PipelineSpec, Variable};
pub use publishing::{Publish, WhenInDoubt};
pub use reading::{CsvInput, InputFormat, Reading};
pub use rejects::Rejects;
pub(crate) use rules::folder;
pub use rules::{MAX_DAYS, MAX_SLOTS, MAX_STEPS};
pub use seeds::{Seeds, SeedsFrom};
pub use slots::IssuerRun;
pub use steps::{Merge, OnError, Pipelet, Reducer, Step, StepSpec};
pub use table::{ColumnType, CsvOutput, TableStyle};
