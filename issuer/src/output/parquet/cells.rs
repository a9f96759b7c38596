//! The rows of an open Parquet batch. This is a stored format.
//!
//! A cell is a little-endian `u32` and its content: 0 for null, and otherwise the content's length plus 1. A row is a
//! cell that holds one for each column, and a list is a cell that holds one for each element.

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;

pub(super) fn push_null(out: &mut Vec<u8>) {
    out.extend_from_slice(&[0; 4]);
}

/// Appends the cell whose content `write` appends, or nothing if that fails.
pub(super) fn push<E>(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Result<(), E> {
    let start = out.len();
    push_null(out);
    write(out).inspect_err(|_| out.truncate(start))?;
    let head = (out.len() - start - 3) as u32;
    out[start..start + 4].copy_from_slice(&head.to_le_bytes());
    Ok(())
}

/// Splits off the first cell, and gives its content.
pub(super) fn take(cells: &mut Bytes) -> Result<Option<Bytes>, ParquetError> {
    match cells.try_get_u32_le().map_err(|_| damaged())?.checked_sub(1) {
        None => Ok(None),
        Some(length) if length as usize <= cells.len() => Ok(Some(cells.split_to(length as usize))),
        Some(_) => Err(damaged()),
    }
}

pub(super) fn damaged() -> ParquetError {
    ParquetError::General("its stored rows are damaged; restore the issuer's state, or choose another stateName".into())
}
