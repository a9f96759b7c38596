//! Real servers and tools for tests. `scripts/install-tools.sh` installs them.
//!
//! Whatever needs a tool returns an `Option`, and the test returns early on `None`:
//!
//! ```text
//! let Some(s3) = S3::minio() else { return };
//! Command::new(sluice).envs(s3.env()).args(["run", "shop.yaml", "--storage", &s3.url("shop")]);
//! ```
//!
//! `make test` ends by listing what was skipped in this way. With `CI=true` the test fails instead.
//! Everything here but the stores' contract blocks, uses no async runtime, and panics when it cannot do its job.

mod browser;
mod gateway;
mod imitations;
mod proxy;
mod receiver;
mod redis;
mod s3;
mod server;
mod site;
mod store_contract;
mod tools;
mod wait;

pub use browser::*;
pub use gateway::*;
pub use imitations::*;
pub use proxy::*;
pub use receiver::*;
pub use redis::*;
pub use s3::*;
pub use server::Port;
pub use site::*;
pub use store_contract::*;
pub use tools::*;
pub use wait::*;
