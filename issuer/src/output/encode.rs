//! Compresses a batch piece by piece. Gzip members and zstd frames concatenate, so no piece is compressed twice.

use std::{cell::RefCell, io};

use libdeflater::{CompressionLvl, Compressor};
use sluice_model::issuer::Format;

use crate::state::Lane;

thread_local! {
    /// Level 1 takes half the time of the default, for a tenth more bytes.
    static GZIP: RefCell<(Compressor, Vec<u8>)> =
        RefCell::new((Compressor::new(CompressionLvl::new(1).expect("1 is a level")), Vec::new()));
}

pub(crate) fn encode_piece(format: Format, mut text: Vec<u8>) -> io::Result<Vec<u8>> {
    match format {
        Format::LinesGzip | Format::CsvGzip => GZIP.with_borrow_mut(|(compressor, out)| {
            out.resize(out.len().max(compressor.gzip_compress_bound(text.len())), 0);
            let length = compressor.gzip_compress(&text, out).map_err(io::Error::other)?;
            Ok(out[..length].to_vec())
        }),
        Format::LinesZstd => zstd::bulk::compress(&text, 3).map(|data| data.into_boxed_slice().into()),
        Format::Lines | Format::Json | Format::Csv => {
            text.shrink_to_fit();
            Ok(text)
        }
    }
}

/// What turns a lane's pieces into a file.
pub(crate) struct Frame {
    pub header: Vec<u8>,
    /// Bytes to leave out at the start of the first piece: in a JSON array, the first item's comma.
    pub skip: usize,
    pub footer: &'static [u8],
}

pub(crate) fn frame(lane: &Lane) -> io::Result<Frame> {
    Ok(match (lane.format, &lane.columns) {
        (Format::Json, _) => Frame { header: b"[".to_vec(), skip: 1, footer: b"\n]\n" },
        (format, Some(columns)) => {
            Frame { header: encode_piece(format, super::csv::header(columns))?, skip: 0, footer: b"" }
        }
        _ => Frame { header: Vec::new(), skip: 0, footer: b"" },
    })
}
