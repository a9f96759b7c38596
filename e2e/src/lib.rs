//! The harness of the end-to-end tests. Each of these builds, starts a cluster, runs the tests whose names hold
//! FILTER, and takes the cluster down:
//!
//! ```text
//! e2e/run.sh api FILTER     # tests/api: an API server, the operator as a process, and the test as the kubelet
//! e2e/run.sh pods FILTER    # tests/pods: two nodes, the chart, and real pods
//! ```
//!
//! A test of the first kind:
//!
//! ```text
//! let Some(namespace) = Namespace::new("retries") else { return };
//! let _operator = namespace.operator();
//! namespace.apply(MANIFEST);
//! let pod = namespace.wait_for_pod("sluice.dev/task=crawl");
//! namespace.finish_pod(&pod, "finished");
//! namespace.wait_for_condition("swf", "shop", "Succeeded", "True");
//! ```
//!
//! Every call blocks and panics on failure. A test that fails prints its namespace's objects and the operator's log.
//! The only cluster ever reached is the one in the file that `SLUICE_E2E_KUBECONFIG` names.

mod api;
mod cluster;
mod kubelet;
mod namespace;
mod operator;

pub use api::*;
pub use cluster::*;
pub use namespace::*;
pub use operator::*;
pub use sluice_testbed::{checkout, run, try_run, wait_for, wait_until, wait_within};
