//! What every part of Sluice agrees on, with no Kubernetes and no storage in it: plain values such as [`Counts`] and
//! [`Storage`], an issuer's settings and their validation, and the messages between a driver and a runner.
//!
//! Start at [`issuer::Pipeline`], and at [`messages::JobSpec`].

pub mod checks;
mod counts;
mod free_form;
mod invalid;
pub mod issuer;
pub mod json_schema;
pub mod messages;
pub mod neighbours;
pub mod notification;
mod outcome;
mod redis;
mod run;
mod slot;
mod slot_status;
mod stack;
mod storage;
pub mod task_input;
pub mod template;
mod units;

pub use counts::Counts;
pub use free_form::{Object, any_object, any_value};
pub use invalid::{Invalid, did_you_mean};
pub use outcome::Outcome;
pub use redis::{RedisConnection, RedisInput, SeedsKeyType, SeedsRedis, SpiderRedis};
pub use run::{PastRun, RunContext, RunTime, strftime};
pub use slot::Slot;
pub use slot_status::{Outage, Service, SlotStatus};
pub use storage::{OUTPUT_CREDENTIALS_PREFIX, SecretKeyRef, SecretRef, Storage, clean_folder};
pub use units::{ByteSize, Duration, Time};
