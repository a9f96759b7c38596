//! Compresses with libdeflate, which needs only a C compiler.

use std::{cell::RefCell, io};

use libdeflater::{CompressionLvl, Compressor};

thread_local! {
    static CODEC: RefCell<(Compressor, Vec<u8>)> =
        RefCell::new((Compressor::new(CompressionLvl::new(1).expect("1 is a level")), Vec::new()));
}

pub(crate) fn compress(text: &[u8]) -> io::Result<Vec<u8>> {
    CODEC.with_borrow_mut(|(compressor, out)| {
        out.resize(out.len().max(compressor.gzip_compress_bound(text.len())), 0);
        let length = compressor.gzip_compress(text, out).map_err(io::Error::other)?;
        Ok(out[..length].to_vec())
    })
}
