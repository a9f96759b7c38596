//! From items to batches: ids and slots, the batches' bytes, and their names.

mod batches;
mod columns;
mod compress;
mod csv;
mod encoder;
mod json;
mod lanes;
mod names;
mod parquet;
mod records;
mod route;
mod spool;

pub(crate) use batches::{Batches, Cut, shape};
pub(crate) use columns::AbsentColumns;
pub(crate) use compress::encode_piece;
pub(crate) use encoder::{Encoder, batch_file, encoder_of};
pub(crate) use lanes::Lanes;
pub(crate) use names::Namer;
pub(crate) use records::Records;
#[cfg(test)]
pub(crate) use route::Row;
pub(crate) use route::{Routed, Router, Stamps, fingerprint, route};
pub(crate) use spool::{Piece, Spool};

pub use self::parquet::TypeGuess;
