//! Compresses a batch piece by piece. Gzip members and zstd frames concatenate, so no piece is compressed twice.

use std::{cell::RefCell, io};

use libdeflater::{CompressionLvl, Compressor};
use sluice_model::issuer::Format;

thread_local! {
    /// Level 1 takes half the time of the default, for a tenth more bytes.
    static GZIP: RefCell<(Compressor, Vec<u8>)> =
        RefCell::new((Compressor::new(CompressionLvl::new(1).expect("1 is a level")), Vec::new()));
}

/// Compresses some whole rows as the format's extension says.
pub(crate) fn encode_piece(format: Format, mut text: Vec<u8>) -> io::Result<Vec<u8>> {
    match format.extension().rsplit('.').next() {
        Some("gz") => GZIP.with_borrow_mut(|(compressor, out)| {
            out.resize(out.len().max(compressor.gzip_compress_bound(text.len())), 0);
            let length = compressor.gzip_compress(&text, out).map_err(io::Error::other)?;
            Ok(out[..length].to_vec())
        }),
        Some("zst") => zstd::bulk::compress(&text, 3).map(|data| data.into_boxed_slice().into()),
        _ => {
            text.shrink_to_fit();
            Ok(text)
        }
    }
}
