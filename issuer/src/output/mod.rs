//! From items to batches: ids and slots, the batches' bytes, and their names.

mod batches;
mod csv;
mod encode;
mod names;
mod route;
mod spool;

pub(crate) use batches::{Batches, Cut, shape};
pub(crate) use encode::{encode_piece, frame};
pub(crate) use names::{Namer, find_time, format_time, safe_name};
pub(crate) use route::{Routed, fingerprint, route};
pub(crate) use spool::{Piece, Spool};
