//! Compresses a batch piece by piece. Gzip members and zstd frames concatenate, so no piece is compressed twice.

use std::io;

use sluice_model::issuer::Format;

/// Compresses some whole rows as the format's extension says.
pub(crate) fn encode_piece(format: Format, mut text: Vec<u8>) -> io::Result<Vec<u8>> {
    match format.extension().rsplit('.').next() {
        Some("gz") => sluice_gzip::compress(&text),
        Some("zst") => zstd::bulk::compress(&text, 3).map(|data| data.into_boxed_slice().into()),
        _ => {
            text.shrink_to_fit();
            Ok(text)
        }
    }
}
